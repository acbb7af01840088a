#include "core/model/told_by_weights.hpp"

#include <fmt/format.h>

#include <algorithm>

#include "core/base/digest.hpp"
#include "core/http/hub.hpp"
#include "core/model/trunk_keys.hpp"

namespace core {
namespace {

bool sets_normalization(const Node& views) {
  return (views.key == "normalize" && !views.children.empty()) ||
         std::ranges::any_of(views.children, sets_normalization);
}

// A value that came from elsewhere must not be blamed on a line of the user's.
Node with_origin(Node node, const Origin& origin) {
  node.origin = origin;
  for (Node& child : node.children) child = with_origin(std::move(child), origin);
  return node;
}

std::string path_in(const Node& value) {
  return is_hub_name(value.text) ? value.text : resolve_path(value.text, value.origin.folder()).string();
}

bool are_same_weights(const Node& now, const Node& then) {
  if (!now.is_scalar() || !then.is_scalar()) return false;
  if (now.text == then.text || path_in(now) == then.text) return true;
  // A branch may have moved on since, and another commit is other weights.
  const size_t at = now.text.find('@');
  return is_hub_name(now.text) && then.text.starts_with(now.text.substr(0, at) + "@") &&
         (at == std::string::npos || now.text.size() != then.text.size());
}

std::string digest_of_weights(const Weights& weights) {
  Names digests;
  for (const fs::path& file : weights.files) digests.push_back(digest_of_file(file));
  return digests.size() == 1 ? digests.front() : digest_of({digests.begin(), digests.end()});
}

// One value serves any number of channels.
Node averaged(const Node& normalize) {
  Node result;
  for (const Node& list : normalize.children) {
    double sum = 0;
    for (const Node& item : list.children) sum += parse_number(item.text).value_or(0);
    result.set(list.key, list.is_list()
                             ? Node::scalar(fmt::format("{:.4}", sum / static_cast<double>(list.children.size())))
                             : list);
  }
  return result;
}

// Before weights could tell the trunk, a config that named one with such weights meant the defaults of its other keys.
bool need_no_telling(const Weights& weights) {
  const auto has = [&](const char* name) { return weights.tensors.contains(name); };
  return weights.folder.empty() && !weights.is_renamed && !has("blocks.0.ls1.gamma") && !has("reg_token") &&
         has("pos_embed") == has("cls_token");
}

TrunkKeys keys_from_weights(const Node& given, const Node& readable, const std::string& section) {
  const Node& prefix = given["weights_prefix"];
  const Weights weights = read_weights({section, readable["weights"].origin, path_in(readable["weights"]),
                                        prefix.is_scalar() ? std::optional(prefix.text) : std::nullopt});
  // Its own key names the default trunk too.
  const bool is_named = !given["name"].is_null() || !given["widths"].is_null();
  TrunkKeys told = is_named && section == "trunk" && need_no_telling(weights) ? TrunkKeys{} : trunk_keys_of(weights);
  // The keys of one family mean nothing to another, and the misfit is told better by the tensors.
  const TrunkSpec* named = find_spec(trunks(), given["name"].text);
  const TrunkSpec* found = find_spec(trunks(), told.trunk["name"].text);
  if (is_named && (named == nullptr || found == nullptr || named->family != found->family)) told = {};
  if (!weights.prefix.empty()) told.trunk.set("weights_prefix", Node::scalar(weights.prefix));
  if (!weights.pinned.empty()) told.trunk.set("weights", Node::scalar(weights.pinned));
  const Node& expected = given["weights_digest"];
  if (weights.pinned.empty() && expected.is_null()) return told;
  const std::string digest = digest_of_weights(weights);
  if (!expected.is_null() && expected.text != digest) {
    throw Refusal(Problem{fmt::format("{} has the digest {}, and {}.weights_digest is {}", weights.subject, digest,
                                      section, in_quotes(expected.text)),
                          fmt::format("name the weights that it is of, or add --set {}.weights_digest=", section)});
  }
  told.trunk.set("weights_digest", Node::scalar(digest));
  return told;
}

TrunkKeys keys_from_earlier(const Node& earlier, const Node& trunk, const std::string& section) {
  TrunkKeys told{design_of(trunk), section == "trunk" ? earlier["data"]["normalize"] : Node{},
                 static_cast<int64_t>(parse_number(earlier["data"]["channels"].text).value_or(0))};
  for (const char* key : {"weights_prefix", "weights_digest", "mean", "std"}) {
    if (!trunk[key].is_null()) told.trunk.set(key, trunk[key]);
  }
  if (is_hub_name(trunk["weights"].text)) told.trunk.set("weights", trunk["weights"]);
  if (section != "trunk" && !earlier["data"]["normalize"].is_null()) told.normalize = earlier["data"]["normalize"];
  return told;
}

// Gives the layer for the section, and adds to that for `data` what it does not yet say.
std::optional<Node> told_of_section(const ConfigVersions& versions, const std::string& section, Node& data,
                                    Problems& problems) {
  const auto within = [&](const Node& config) -> const Node& {
    return section == "trunk" ? config["trunk"] : config["method"]["teacher"];
  };
  const Node& config = versions.config;
  const Node& given = within(config);
  const TrunkSpec* named = find_spec(trunks(), given["name"].text);
  const bool is_on_hub = is_hub_name(given["weights"].text);
  // A resume may clear the weights, and what they told still holds.
  const Node& earlier = within(versions.earlier);
  const bool are_cleared = section == "trunk" && given["weights"].text.empty() && !earlier["weights"].text.empty() &&
                           (given["name"].is_null() ? !given.is_scalar() : given["name"].text == earlier["name"].text);
  // A pack's file that has been refused has no readable path.
  const bool has_none = within(versions.readable)["weights"].text.empty() && !are_cleared;
  if (has_none || (named != nullptr && named->layout == nullptr)) return std::nullopt;

  TrunkKeys told;
  const bool is_known = are_cleared || are_same_weights(given["weights"], earlier["weights"]);
  if (Problems found; is_known) {
    told = keys_from_earlier(versions.earlier, earlier, section);
    if (are_cleared) std::erase_if(told.trunk.children, [](const Node& key) { return key.key.starts_with("weights"); });
  } else if (!collect(found, [&] { told = keys_from_weights(given, within(versions.readable), section); })) {
    problems.insert(problems.end(), found.begin(), found.end());
    // Without its name, nothing can be said of the section's other keys.
    Node rest;
    for (const char* key : {"weights", "weights_prefix"}) rest.set(key, Node{});
    return named != nullptr ? rest : Node{};
  }
  const bool adapts = parse_bool(given["adapt_channels"].text).value_or(false);
  if (adapts) told.normalize = averaged(told.normalize);
  for (const Node& key : section == "trunk" || is_known ? std::vector<Node>{} : told.normalize.children)
    told.trunk.set(key.key, key);

  const Origin& origin = given["weights"].origin;
  Node layer = Node::map();
  layer.origin = given.origin;
  for (const Node& key : told.trunk.children) {
    if (given[key.key].is_null() || (is_on_hub && key.key == "weights")) layer.set(key.key, with_origin(key, origin));
  }
  const auto is_open = [&](const char* key) { return config["data"][key].is_null() && data[key].is_null(); };
  if (told.channels == 3 && !adapts && is_open("channels")) data.set("channels", Node::scalar("3", origin));
  if (!told.normalize.is_null() && is_open("normalize") && !sets_normalization(config["method"]["views"]))
    data.set("normalize", with_origin(told.normalize, origin));
  return layer;
}

}  // namespace

Node told_by_weights(const ConfigVersions& versions, Problems& problems) {
  Node layer = Node::map();
  Node data;
  if (std::optional<Node> trunk = told_of_section(versions, "trunk", data, problems)) layer.set("trunk", *trunk);
  if (std::optional<Node> teacher = told_of_section(versions, "method.teacher", data, problems))
    layer.set("method", Node::map()).set("teacher", *teacher);
  data.origin = versions.config["data"].origin.source ? versions.config["data"].origin : versions.config.origin;
  if (!data.is_null() && !versions.config["data"].is_scalar() && !versions.config["data"].is_list())
    layer.set("data", data);
  return layer;
}

}  // namespace core
