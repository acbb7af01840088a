#include "core/config/layers.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <ranges>

#include "core/base/text.hpp"
#include "core/config/yaml.hpp"

namespace core {
namespace {

Node read_layer(const ConfigFile& file, Problems& problems) {
  Node layer = parse_yaml(file.text, file.source, problems);
  if (layer.is_null()) layer = Node::map();
  if (!layer.is_map()) {
    throw Refusal(
        Problem{fmt::format("{}the config is {}, expected a mapping", layer.origin.prefix(), layer.described()),
                "write lines such as data: {train: PATH}"});
  }
  layer.origin = {file.source, 1};
  return layer;
}

// `method: byol` is short for `method: {name: byol}`, so keys that are laid over it must not take its name away.
void lay_over(Node& config, const Node& layer) {
  for (Node& section : config.children) {
    const bool has_name = section.key == "method" || section.key == "trunk" || section.key == "optimizer";
    if (has_name && section.is_scalar() && layer[section.key].is_map()) section.set("name", section);
  }
  overlay(config, layer);
}

// Each layer extends the next.
Node merged(const std::vector<Node>& layers) {
  Node config = Node::map();
  for (const Node& layer : std::views::reverse(layers)) {
    lay_over(config, layer);
    config.origin = layer.origin;
  }
  return config;
}

void add_to_chain(Names& chain, const std::string& file, const Origin& named_at) {
  const bool circular = std::ranges::find(chain, file) != chain.end();
  chain.push_back(file);
  if (circular || chain.size() > kMaxExtends + 1) {
    const std::string fault = circular ? "goes in a circle" : fmt::format("is past the limit of {} files", kMaxExtends);
    throw Refusal(
        Problem{fmt::format("{}extends {}: {}", named_at.prefix(), fault, listed(chain)), "remove one extends"});
  }
}

// Where the last part of a dotted key starts. A pattern under `modules` is one part, though it has dots of its own.
size_t last_dot(std::string_view key, const Node& value) {
  constexpr std::string_view kModules = "modules.";
  return key.starts_with(kModules) && value.is_map() ? kModules.size() - 1 : key.rfind('.');
}

}  // namespace

ConfigFile read_config_file(const Node& name) {
  const fs::path file = resolve_path(name.text, name.origin.folder());
  try {
    return {std::make_shared<const Source>(shown(file), file.parent_path()), read_file(file, kMaxConfigBytes)};
  } catch (const FileError& error) {
    throw Refusal(Problem{name.origin.prefix() + error.what(),
                          "name a YAML config, such as configs/quickstart.yaml; for a pack's, install the pack first"});
  }
}

Node load_config(const fs::path& file, Problems& problems, const OpenConfig& open) {
  std::vector<Node> layers;
  Names chain;
  for (Node name = Node::scalar(file); !name.is_null();) {
    if (!name.is_scalar()) {
      throw Refusal(Problem{fmt::format("{}extends is {}, expected a path", name.origin.prefix(), name.described()),
                            "name one file, which may extend another"});
    }
    const ConfigFile next = open ? open(name, merged(layers)) : read_config_file(name);
    add_to_chain(chain, next.source->name, name.origin);
    Node& layer = layers.emplace_back(read_layer(next, problems));
    name = layer["extends"];
    layer.erase("extends");
  }
  return merged(layers);
}

void apply_set(Node& config, const std::string& assignment, Problems& problems) {
  const size_t equals = assignment.find('=');
  std::string key = assignment.substr(0, equals);
  const bool gaps = key.empty() || key.starts_with('.') || key.ends_with('.') || key.find("..") != std::string::npos;
  if (equals == std::string::npos || gaps || std::cmp_greater(std::ranges::count(key, '.'), kMaxConfigDepth)) {
    problems.push_back(
        {fmt::format("--set: found {}, expected KEY=VALUE", in_quotes(key)), "write it as in --set optimizer.lr=1e-3"});
    return;
  }
  collect(problems, [&] {
    const Origin origin{std::make_shared<const Source>("--set " + key, fs::path())};
    const std::string text = assignment.substr(equals + 1);
    // The shell has already taken the quotes off, so only lists, mappings and quoted text are read as YAML.
    const bool plain = !text.empty() && text.find_first_of("[{'\"") != 0 && text != "null" && text != "~";
    Node layer = plain ? Node::scalar(text) : parse_yaml(text, origin.source, problems);
    while (!key.empty()) {
      const size_t dot = last_dot(key, layer);
      layer.origin = origin;
      Node outer = Node::map();
      outer.set(key.substr(dot + 1), std::move(layer));
      layer = std::move(outer);
      key.resize(dot == std::string::npos ? 0 : dot);
    }
    lay_over(config, layer);
  });
}

}  // namespace core
