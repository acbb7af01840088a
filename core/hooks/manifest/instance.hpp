// One use of a hook in a run: a file, under a name, with options.
#pragma once

#include <algorithm>
#include <map>

#include "core/config/patterns.hpp"
#include "core/hooks/manifest/manifest.hpp"

namespace core {

// A library that is loaded already, or else lies in the same folder as one that is.
struct SystemLibrary {
  std::string name;
  std::string beside;
};

// What is known of a hook that comes from a pack.
struct Packing {
  std::string name;  // these three are the pack's
  std::string version;
  std::string digest;
  Node options;  // a mapping, laid over the manifest's defaults
  std::vector<SystemLibrary> libraries{};
  struct {
    std::string name;
    std::string id;
    std::string key;
  } signer{};
  std::string pinned{};                        // a value for `use` that names these very bytes
  std::shared_ptr<const Descriptor> sealed{};  // the verified bytes, in memory that nothing can write to
};

// What is known of a hook that is a class in a Python file.
struct PythonClass {
  std::string name;
  bool is_named = false;  // as FILE.py:CLASS
  Problems lacking{};     // imports that this interpreter cannot meet
  Names libraries{};      // all that it imports from outside the standard library
};

struct HookFile {
  fs::path path;
  bool is_stock = false;
  std::string manifest_text;
  Manifest manifest;
  std::string digest{};  // empty until the run is linked, since a refusal should not wait for it
  std::optional<Packing> packing{};
  std::optional<PythonClass> python{};

  // What names a loose hook, for `use` or --plugins.
  std::string reference() const { return path.string() + (python && python->is_named ? ":" + python->name : ""); }

  // What to read or load. A packed hook's `path` is only for messages.
  fs::path code() const {
    return packing ? "/proc/self/fd/" + std::to_string(packing->sealed->number()) : path.string();
  }
};

struct Wiring {
  Names before;
  Names after;
  std::map<std::string, std::string> bind;  // a required method, and the instance that is to provide it
  bool only_warn = false;                   // when one of its handlers fails
  bool rehearse = true;
  Origin origin;
};

struct Instance {
  std::string name;
  HookFile file;
  Options options;
  Wiring wiring{};
  Node written{};     // its part of the resolved config
  Names providers{};  // set by link, one per requirement: an instance, "host", or "" for an optional one left open

  const Manifest& manifest() const { return file.manifest; }

  // "plugins.NAME.OPTION", after the place where it was set.
  std::string subject_of(const OptionSpec& option) const {
    return options[option.key.name].origin.prefix() + "plugins." + name + "." + option.key.name;
  }

  // The metrics or knobs that its options of this role name.
  Names named_by(Role role) const {
    Names names;
    for (const OptionSpec& option : manifest().options) {
      if (option.role == role && options.has(option.key.name)) names.push_back(options.text(option.key.name));
    }
    return names;
  }

  // A metric of its own, or one that may be a member of a family of its own.
  bool writes(const std::string& metric) const {
    const auto holds = [&](const std::string& family) { return metric.starts_with(family + "/"); };
    return std::ranges::count(named_by(Role::kWrites), metric) > 0 ||
           std::ranges::any_of(named_by(Role::kWritesEach), holds);
  }

  // Whether a pattern of one of its selections starts with this family's very name.
  bool selects_from(const std::string& family) const {
    const auto starts_so = [&](const std::string& pattern) { return pattern.starts_with(family + "."); };
    return std::ranges::any_of(manifest().options, [&](const OptionSpec& option) {
      return selects_tensors(option.role) && options.has(option.key.name) &&
             std::ranges::any_of(patterns_in(options.texts(option.key.name)), starts_so);
    });
  }
};

using Instances = std::vector<Instance>;

// Reads its options and wiring from `given`, its mapping in the config, over those of its pack.
Instance make_instance(const std::string& name, HookFile file, const Node& given, Problems& problems);

// Those under `wiring`, but for `bind`.
std::vector<Key> wiring_keys(const Manifest& manifest);

// One mapping of options over another. A null `top` only says where the mapping would stand.
Node laid_over(Node base, const Node& top);

}  // namespace core
