#include <fmt/format.h>
#include <fmt/ranges.h>

#include <algorithm>

#include "core/config/key_kinds.hpp"
#include "core/config/knobs.hpp"
#include "core/config/sections.hpp"
#include "core/config/yaml.hpp"

namespace core {
namespace {

// The section as written, over what the method gives it by default.
Node with_defaults(const Reading& reading, const std::string& path, const std::string& first_name) {
  Node given = reading.config[path];
  if (given.is_scalar()) given.set("name", given);
  // An empty value means the default, and is how --set takes away a key that another name had.
  if (given.is_map()) std::erase_if(given.children, [](const Node& child) { return child.is_null(); });
  const MethodSpec* method = find_spec(methods(), reading.settings.method.name);
  if (method == nullptr || method->defaults.empty() || given.is_list()) return given;
  Node section = parse_yaml(method->defaults, std::make_shared<const Source>("the defaults"), reading.problems)[path];
  const std::string& name = section["name"].is_null() ? first_name : section["name"].text;
  if (given.is_null()) return section;
  if (!given["name"].is_null() && given["name"].text != name) return given;
  overlay(section, given);
  section.origin = given.origin;
  return section;
}

// After a change of name, such keys are the likeliest mistake.
void take_out_keys_of_others(Node& node, const Section& section, const std::vector<ComponentSpec>& known,
                             const std::string& name, Problems& problems) {
  const auto has = [](const std::vector<Key>& keys, const Node& child) {
    return std::ranges::count(keys, child.key, &Key::name) > 0;
  };
  std::erase_if(node.children, [&](const Node& child) {
    Names owners;
    for (const ComponentSpec& other : known) {
      if (has(other.keys, child)) owners.push_back(other.name);
    }
    if (owners.empty() || has(section.keys, child)) return false;
    problems.push_back({fmt::format("{}{}.{} is not a key of {}, but of {}", child.origin.prefix(), section.path,
                                    child.key, name, listed(owners)),
                        fmt::format("remove it, or give --set {}.{}= to leave it out; {} has: {}", section.path,
                                    child.key, name, listed(names_of(section.keys, &Key::name)))});
    return true;
  });
}

// `trunk: convnet` is short for `trunk: {name: convnet}`.
Component read_component(const Reading& reading, const std::string& path, const std::vector<ComponentSpec>& known,
                         Names read_elsewhere) {
  Node node = with_defaults(reading, path, known.front().name);
  const ComponentSpec* found = find_spec(known, node["name"].text);
  const ComponentSpec& spec = found != nullptr ? *found : known.front();
  Section section{path, spec.keys, std::move(read_elsewhere), reading.paths};
  section.keys.insert(section.keys.begin(), choice("name", names_of(known, &ComponentSpec::name)));
  if (found == nullptr && !node["name"].is_null()) {  // nothing can be said about the keys of an unknown one
    std::erase_if(node.children, [](const Node& child) { return child.key != "name"; });
  }
  take_out_keys_of_others(node, section, known, spec.name, reading.problems);
  std::erase_if(section.other_paths, [&](const std::string& other) { return other.starts_with(section.path + "."); });
  Component component{spec.name, read_section(section, node, reading.problems), node.origin};
  for (const std::string& name : spec.knobs()) reading.settings.knobs[name] = component.options.number(name);
  reading.settings.written.set(path, component.options.written());
  return component;
}

template <class Spec>
Spec read_one_of(const std::vector<Spec>& known, const Reading& reading, const std::string& path, Component& component,
                 Names read_elsewhere = {}) {
  component = read_component(reading, path, {known.begin(), known.end()}, std::move(read_elsewhere));
  return *find_spec(known, component.name);
}

Problem needs_a_vit(const Settings& settings) {
  Names vits;
  for (const TrunkSpec& spec : trunks()) {
    if (spec.is_vit()) vits.push_back(spec.name);
  }
  return {fmt::format("{}trunk.name is {}, and method {} needs a vision transformer, whose patches it can hide",
                      settings.trunk.options["name"].origin.prefix(), settings.trunk.name, settings.method.name),
          fmt::format("use {} or {}, as in --set trunk={}, or another method",
                      fmt::join(vits.begin(), vits.end() - 1, ", "), vits.back(), vits.front())};
}

}  // namespace

void read_model(const Reading& reading) {
  Settings& settings = reading.settings;
  const MethodSpec method = read_one_of(methods(), reading, "method", settings.method, {"views"});
  read_views(reading, method.default_views, method.least_views, method.most_views);
  const TrunkSpec trunk = read_one_of(trunks(), reading, "trunk", settings.trunk);
  if (method.check_keys != nullptr) method.check_keys(settings.method, reading.problems);
  if (trunk.check_keys != nullptr) trunk.check_keys(settings.trunk, reading.problems);
  const Options& options = settings.trunk.options;
  if (trunk.is_vit()) {
    for (View& view : settings.views) view.multiple = options.integer_if_given("patch_size").value_or(1);
  } else if (method.least_patches > 0 && options["name"].origin.source) {
    reading.problems.push_back(needs_a_vit(settings));
  }
  if (options.has("weights_prefix") && !options.has("weights")) {
    reading.problems.push_back(
        {options["weights_prefix"].origin.prefix() + "trunk.weights_prefix needs trunk.weights, which is not set",
         "name the file, or remove the prefix"});
  }
  read_one_of(optimizers(), reading, "optimizer", settings.optimizer);
  settings.knobs["loss_weight"] = 1;
  for (const std::string& knob : view_knobs(settings.views)) settings.knobs[knob] = 1;
}

}  // namespace core
