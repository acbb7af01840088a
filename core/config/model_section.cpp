#include <fmt/format.h>
#include <fmt/ranges.h>

#include <algorithm>

#include "core/config/key_kinds.hpp"
#include "core/config/knobs.hpp"
#include "core/config/sections.hpp"
#include "core/config/yaml.hpp"

namespace core {
namespace {

constexpr const char* kTeacherSection = "method.teacher";

// The section as written, over what the method gives it by default.
Node with_defaults(const Reading& reading, const std::string& path, const std::string& first_name) {
  Node given = path == kTeacherSection ? reading.config["method"]["teacher"] : reading.config[path];
  if (given.is_scalar()) given.set("name", given);
  // An empty value means the default, and is how --set takes away a key that another name had.
  if (given.is_map()) std::erase_if(given.children, [](const Node& child) { return child.is_null(); });
  const MethodSpec* method = find_spec(methods(), reading.settings.method.name);
  if (method == nullptr || method->defaults.empty() || given.is_list() || path == kTeacherSection) return given;
  Node section = parse_yaml(method->defaults, std::make_shared<const Source>("the defaults"), reading.problems)[path];
  const std::string& name = section["name"].is_null() ? first_name : section["name"].text;
  if (given.is_null()) return section;
  const TrunkSpec* usual = path == "trunk" ? find_spec(trunks(), name) : nullptr;
  const TrunkSpec* named = find_spec(trunks(), given["name"].text);
  const bool is_of_family = usual != nullptr && named != nullptr && usual->family == named->family;
  if (!given["name"].is_null() && given["name"].text != name && !is_of_family) return given;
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
  const MethodSpec* method = find_spec(methods(), reading.settings.method.name);
  if (path == "trunk" && method->needs_mask_token && find_spec(trunks(), spec.name)->is_vit())
    node.set("mask_token", Node::scalar("true"));
  if (path == "method" && find_spec(methods(), spec.name)->has_frozen_teacher) read_elsewhere.emplace_back("teacher");
  Section section{path, spec.keys, std::move(read_elsewhere), reading.paths};
  section.keys.insert(section.keys.begin(), choice("name", names_of(known, &ComponentSpec::name)));
  if (found == nullptr && !node["name"].is_null()) {  // nothing can be said about the keys of an unknown one
    std::erase_if(node.children, [](const Node& child) { return child.key != "name"; });
  }
  take_out_keys_of_others(node, section, known, spec.name, reading.problems);
  std::erase_if(section.other_paths, [&](const std::string& other) { return other.starts_with(section.path + "."); });
  Component component{spec.name, read_section(section, node, reading.problems), node.origin, path};
  for (const std::string& name : spec.knobs()) reading.settings.knobs[name] = component.options.number(name);
  if (path != kTeacherSection) reading.settings.written.set(path, component.options.written());
  return component;
}

template <class Spec>
Spec read_one_of(const std::vector<Spec>& known, const Reading& reading, const std::string& path, Component& component,
                 Names read_elsewhere = {}) {
  component = read_component(reading, path, {known.begin(), known.end()}, std::move(read_elsewhere));
  return *find_spec(known, component.name);
}

void check_prefix(const Component& trunk, Problems& problems) {
  const Options& options = trunk.options;
  if (!options.has("weights_prefix") || options.has("weights")) return;
  problems.push_back({fmt::format("{0}{1}.weights_prefix needs {1}.weights, which is not set",
                                  options["weights_prefix"].origin.prefix(), trunk.section),
                      "name the file, or remove the prefix"});
}

// It has a trunk's keys, and those that say how it sees the student's views.
void read_teacher(const Reading& reading) {
  std::vector<TrunkSpec> known = trunks();
  std::vector<Key> own = {count("image_size", "", 1, kMaxViewSize), numbers("mean", "", -1e6, 1e6, 0),
                          numbers("std", "", 1e-6, 1e6, 0)};
  for (Key& key : own) key.optional = true;
  for (TrunkSpec& spec : known) spec.keys.insert(spec.keys.end(), own.begin(), own.end());
  Settings& settings = reading.settings;
  Component& teacher = settings.teacher.emplace();
  const TrunkSpec spec = read_one_of(known, reading, kTeacherSection, teacher);
  if (spec.check_keys != nullptr) spec.check_keys(teacher, reading.problems);
  check_prefix(teacher, reading.problems);
  Node method = settings.written["method"];
  method.set("teacher", teacher.options.written());
  settings.written.set("method", method);
  if (settings.knobs.at("patch_weight") == 0 || (teacher.name != "torchscript" && settings.trunk.name != "torchscript"))
    return;
  reading.problems.push_back({settings.method.origin.prefix() +
                                  "method.patch_weight needs the features of patches, and a TorchScript trunk has none",
                              "set method.patch_weight to 0"});
}

void check_global_views(const MethodSpec& method, const Settings& settings, Problems& problems) {
  for (size_t i = 1; i < std::min(method.global_views, settings.views.size()); ++i) {
    const View& first = settings.views.front();
    if (settings.views[i].pixels == first.pixels && settings.views[i].share == first.share) continue;
    problems.push_back(
        {fmt::format("{}method.views has first views of different sizes, and {} needs its first {} of one size",
                     settings.method.origin.prefix(), method.name, method.global_views),
         "give them the same size, and put smaller views after them"});
  }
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
  check_prefix(settings.trunk, reading.problems);
  check_global_views(method, settings, reading.problems);
  if (method.has_frozen_teacher) read_teacher(reading);
  read_one_of(optimizers(), reading, "optimizer", settings.optimizer);
  for (const std::string& knob : view_knobs(settings.views)) settings.knobs[knob] = 1;
}

}  // namespace core
