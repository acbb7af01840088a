#include "core/packs/run_packs.hpp"

#include <algorithm>
#include <set>

#include "core/config/key_list.hpp"
#include "core/model/told_by_weights.hpp"
#include "core/packs/store.hpp"

namespace core::packs {
namespace {

const Node& at_path(const Node& config, const std::string& path) {
  const size_t dot = path.find('.');
  return dot == std::string::npos ? config[path] : at_path(config[path.substr(0, dot)], path.substr(dot + 1));
}

void set_at_path(Node& config, const std::string& path, const Node& value) {
  const size_t dot = path.find('.');
  Node changed = dot == std::string::npos ? value : config[path.substr(0, dot)];
  if (dot != std::string::npos) set_at_path(changed, path.substr(dot + 1), value);
  config.set(path.substr(0, dot), changed);
}

// The config's keys that take a path.
std::set<std::string> path_keys() {
  std::set<std::string> keys;
  for (const ListedKey& each : every_key()) {
    if (each.key.type != Type::kPath) continue;
    keys.insert(each.path);
    if (each.path.starts_with("trunk.")) keys.insert("method.teacher." + each.key.name);
  }
  return keys;
}

}  // namespace

void RunPacks::hear_request(const HookRequest& wanted) {
  announce(wanted, *this);
  for (const RequiredHook& hook : wanted.required) files_.hear(hook.entry, Mention::kPolicy);
}

void RunPacks::start_afresh() {
  resolver_ = Resolver({});
  files_ = FileFinder(resolver_);
}

Node RunPacks::load(const fs::path& file, const Names& sets, Problems& problems) {
  const auto with_sets = [&](Node config, Problems& faults) {
    for (const std::string& assignment : sets) apply_set(config, assignment, faults);
    return config;
  };
  const auto open = [&](const Node& name, const Node& above) {
    // A version that stands above a bare name in `extends` holds for that too.
    Problems told_later;
    if (file_choice_of(name.text, name.origin)) hear_config(with_sets(above, told_later));
    return open_config(name);
  };
  return with_sets(load_config(file, problems, open), problems);
}

// The pinned references say what the run is, and the readable paths only where this process finds it.
Settings RunPacks::read(const Node& config, Problems& problems) {
  hear_config(config);
  Node pinned = config;
  Node readable = config;
  bool has_files = false;
  for (const std::string& key : path_keys()) {
    const Node& value = at_path(config, key);
    const Handover handover = key.starts_with("data.") ? Handover::kPath : Handover::kOpenFile;
    const std::optional<LocatedPath> located = files_.locate(value, handover, problems);
    if (!located) continue;
    set_at_path(pinned, key, located->pinned);
    set_at_path(readable, key, located->readable);
    has_files = true;
  }
  const Node told = told_by_weights({pinned, readable, earlier_config}, problems);
  overlay(pinned, told);
  overlay(readable, told);
  Settings described = read_settings(pinned, problems);
  if (!has_files) return described;
  Problems told_already;
  Settings settings = read_settings(readable, told_already);
  settings.written = std::move(described.written);
  return settings;
}

Names RunPacks::names() const { return installed_names(); }

Instance RunPacks::instance_of(const std::string& name, const HookFile& file, const Node& given, Problems& problems) {
  if (!given.is_map() && !given.is_null()) return make_instance(name, file, given, problems);
  Node pinned = given;
  Node readable = given;
  bool has_files = false;
  for (const Key& key : file.manifest.keys()) {
    if (key.type != Type::kPath) continue;
    const std::optional<LocatedPath> located = locate_option(key, file, given, problems);
    if (!located) continue;
    pinned.set(key.name, located->pinned);
    readable.set(key.name, located->readable);
    has_files = true;
  }
  Instance instance = make_instance(name, file, pinned, problems);
  Problems told_already;
  if (has_files) instance.options = make_instance(name, file, readable, told_already).options;
  return instance;
}

void RunPacks::hear_config(const Node& config) {
  announce({config["plugins"], config["packs"], {}, {}, {}}, *this);
  files_.hear(config, Mention::kConfig);
}

ConfigFile RunPacks::open_config(const Node& name) {
  if (std::optional<ConfigFile> packed = files_.read_config(name)) return std::move(*packed);
  const fs::path path = resolve_path(name.text, name.origin.folder());
  if (!loose_configs_.contains(path)) loose_configs_.emplace(path, read_config_file(name));
  return loose_configs_.at(path);
}

std::optional<LocatedPath> RunPacks::locate_option(const Key& key, const HookFile& file, const Node& given,
                                                   Problems& problems) {
  if (!given[key.name].is_null()) return files_.locate(given[key.name], Handover::kOpenFile, problems);
  if (!file.packing) return std::nullopt;
  const PackFolder top{&resolver_.settle({file.packing->name}, {})};
  const Index& index = top.pack->index;
  // In a pack of only hooks, a relative default starts at the working folder.
  if (index.files.empty()) return std::nullopt;
  if (const Node& preset = file.packing->options[key.name]; !preset.is_null() && given.find(key.name) == nullptr)
    return files_.locate(preset, Handover::kOpenFile, problems, &top);

  // The hook's own default was written without the pack in mind, and may be where it puts an output.
  const Node fallback = node_from_text(key, key.fallback);
  const auto is_packed = [&](const Node& item) { return index.holds(name_in_pack({}, item.text)); };
  if (!is_packed(fallback) && std::ranges::none_of(fallback.children, is_packed)) return std::nullopt;
  return files_.locate(fallback, Handover::kOpenFile, problems, &top);
}

}  // namespace core::packs
