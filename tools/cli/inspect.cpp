#include <fmt/format.h>

#include "core/base/digest.hpp"
#include "core/hooks/link/catalog.hpp"
#include "core/packs/pack_choice.hpp"
#include "core/packs/provenance.hpp"
#include "core/packs/store.hpp"
#include "tools/cli/packs/commands.hpp"

namespace cli {
namespace {

namespace packs = core::packs;
using core::Json;
using core::Names;

Names spelt(const std::vector<core::HookMethod>& methods, bool optional) {
  Names texts;
  for (const core::HookMethod& method : methods) {
    if (method.optional == optional) texts.push_back(method.spelt());
  }
  return texts;
}

Json describe(const core::HookFile& file) {
  const core::Manifest& manifest = file.manifest;
  Json options = Json::array();
  for (const core::OptionSpec& option : manifest.options) {
    const core::Key& key = option.key;
    options.push_back({{"name", key.name},
                       {"type", option.type},
                       {"default", key.fallback},
                       {"help", option.help},
                       {"required", key.required},
                       {"min", key.min},
                       {"max", key.max},
                       {"choices", key.words},
                       {"rare", option.rare}});
  }
  const std::array<Json, 3> external = {Json(), "skip", "rehearse"};
  const std::array<const char*, 3> ranks = {"all", "each", "first"};
  Json facts = packs::provenance_of(file);
  if (!file.packing) facts["digest"] = core::digest_of({core::MappedFile(file.path).bytes()});
  facts.update({{"about", manifest.about},
                {"abi", manifest.abi},
                {"language", file.python ? "python" : "native"},
                {"events", manifest.event_names()},
                {"provides", spelt(manifest.provides, false)},
                {"requires", spelt(manifest.requirements, false)},
                {"optional", spelt(manifest.requirements, true)},
                {"outputs", manifest.outputs},
                {"before", manifest.before},
                {"after", manifest.after},
                {"external", external.at(static_cast<size_t>(manifest.external))},
                {"ranks", ranks.at(static_cast<size_t>(manifest.ranks()))},
                {"devices", manifest.reads_cuda ? Names{"cpu", "cuda"} : Names{"cpu"}},
                {"libtorch", manifest.libtorch.empty() ? Json() : Json(manifest.libtorch)},
                {"state", manifest.state_version == 0
                              ? Json()
                              : Json{{"version", manifest.state_version}, {"oldest", manifest.oldest_state}}},
                {"options", options}});
  return facts;
}

void row(std::string_view name, const std::string& text) { print(fmt::format("  {:<10}{}", name, text)); }

void print_hook(const core::HookFile& file) {
  const core::Manifest& manifest = file.manifest;
  const Json facts = describe(file);
  print(fmt::format("{} {}: {}", manifest.name, manifest.version, manifest.about));
  row("file", core::shown(file.path));
  row("abi", std::to_string(manifest.abi));
  for (const char* key : {"digest", "ranks", "external", "libtorch"}) {
    if (facts[key].is_string()) row(key, facts[key]);
  }
  for (const char* key : {"devices", "events", "outputs", "before", "after"}) {
    if (!facts[key].empty()) row(key, core::listed(facts[key]));
  }
  for (const char* key : {"provides", "requires", "optional"}) {
    for (const Json& method : facts[key]) row(key, method);
  }
  if (manifest.state_version != 0) {
    row("state", fmt::format("writes version {}, reads from {} on", manifest.state_version, manifest.oldest_state));
  }
  for (const core::OptionSpec& option : manifest.options) {
    const core::Key& key = option.key;
    row("option", fmt::format("{}: {} ({})", key.name, key.required ? "required" : core::in_quotes(key.fallback),
                              option.role == core::Role::kValue ? key.expectation() : option.type));
    if (!option.help.empty()) row("", "  " + option.help);
  }
}

// Lines such as "wiring.after: [mine]".
void flatten(const core::Node& node, const std::string& key, std::map<std::string, std::string>& lines) {
  if (node.is_scalar()) lines[key] = node.text;
  if (node.is_list()) lines[key] = "[" + core::listed(core::names_of(node.children, &core::Node::text), SIZE_MAX) + "]";
  if (!node.is_map()) return;
  for (const core::Node& child : node.children) flatten(child, key.empty() ? child.key : key + "." + child.key, lines);
}

Json describe(const core::HookFile& file, const packs::IndexEntry& entry) {
  Json facts = describe(file);
  for (const auto& [key, node] : {std::pair{"pack_options", &entry.options}, {"vetting", &entry.vetting}}) {
    std::map<std::string, std::string> lines;
    flatten(*node, "", lines);
    facts[key] = lines;
  }
  facts["libraries"] = entry.libraries;
  return facts;
}

void print_packed_hook(const core::HookFile& file, const packs::IndexEntry& entry) {
  print("");
  print_hook(file);
  const Json facts = describe(file, entry);
  for (const auto& [key, value] : facts["pack_options"].items())
    row("pack sets", fmt::format("{}: {}", key, value.get<std::string>()));
  row("libraries", core::listed(entry.libraries));
  std::map<std::string, Names> by_result;
  for (const core::Node& check : entry.vetting.children) by_result[check.text].push_back(check.key);
  for (const auto& [result, checks] : by_result) row("vetting", fmt::format("{}: {}", result, core::listed(checks)));
}

// A pack that nobody vouches for is shown too, since looking comes before signing or trusting.
void inspect_pack(const packs::PackChoice& target, bool as_json) {
  packs::Pack pack;
  core::Problems doubts;
  try {
    pack = packs::open_pack(target.pack, packs::Trust::load());
  } catch (const packs::UntrustedPack& untrusted) {
    doubts = untrusted.problems();
    pack = packs::check_files(packs::find_raw_pack(target.pack));
    pack.hooks = packs::hooks_of(pack);
    packs::expect(pack, target.pack);
  }
  const std::vector<size_t> named = packs::hooks_named(pack, target.hook);
  Json facts = describe_pack(pack);
  facts["hooks"] = Json::array();
  if (!as_json) print_pack(pack);
  for (const size_t i : named) {
    facts["hooks"].push_back(describe(pack.hooks[i], pack.index.hooks[i]));
    if (!as_json) print_packed_hook(pack.hooks[i], pack.index.hooks[i]);
  }
  if (as_json) print_json(facts);
  for (const core::Problem& doubt : doubts)
    core::tell(fmt::format("warning: {}; to use it, {}", doubt.text, doubt.fix));
}

std::vector<core::HookFile> packed_hooks(core::Problems& problems) {
  std::vector<core::HookFile> hooks;
  for (const packs::Installed& installed : packs::list_installed()) {
    core::collect(problems, [&] {
      std::ranges::copy(packs::open_pack(installed, packs::Trust::load()).hooks, std::back_inserter(hooks));
    });
  }
  return hooks;
}

void list_hooks(bool as_json) {
  core::Problems strays;
  std::vector<core::HookFile> files = core::known_hooks(strays, /*with_python=*/true);
  std::ranges::move(packed_hooks(strays), std::back_inserter(files));
  Json all = Json::array();
  for (const core::HookFile& file : files) {
    const core::Manifest& manifest = file.manifest;
    if (as_json) {
      all.push_back(describe(file));
    } else {
      print(fmt::format("{:<16} {:<7} {}{}", manifest.name, manifest.version, manifest.about,
                        file.is_stock ? "" : " (" + packs::source_of(file) + ")"));
    }
  }
  if (as_json) print_json(all);
  for (const core::Problem& stray : strays) core::tell("warning: " + stray.text);
}

}  // namespace

int inspect(const Arguments& arguments) {
  const bool as_json = arguments.has("json");
  if (arguments.subject().empty()) {
    list_hooks(as_json);
  } else if (const std::optional<packs::PackChoice> target = packs::choice_of({arguments.subject()})) {
    inspect_pack(*target, as_json);
  } else if (const core::HookFile file = core::find_hook(arguments.subject(), {}, packs::installed_names()); as_json) {
    print_json(describe(file));
  } else {
    print_hook(file);
  }
  return kDone;
}

}  // namespace cli
