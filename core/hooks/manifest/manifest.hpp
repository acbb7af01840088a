// What a hook says about itself. docs/internals/manifest.md has the format.
#pragma once

#include "core/config/keys.hpp"
#include "core/hooks/manifest/events.hpp"
#include "core/hooks/manifest/hook_method.hpp"

namespace core {

constexpr size_t kMaxManifestBytes = 64 << 10;
constexpr size_t kMaxManifestEntries = 256;  // not counting their attributes

// What an option's text stands for. All but the first reach the hook as handles.
enum class Role {
  kValue,
  kReads,
  kWrites,
  kKnob,
  kTensors,
  kMutableTensors,
  kCopies,
  kWritesEach,
  kParameter,
  kModules
};

constexpr bool selects_tensors(Role role) {
  return role == Role::kTensors || role == Role::kMutableTensors || role == Role::kCopies;
}

struct OptionSpec {
  Key key;
  std::string type{};  // as the manifest spells it
  Role role = Role::kValue;
  std::string help{};
  bool rare = false;   // a metric that a short run may never write
  std::string each{};  // the option that gives the members of a family of metrics
};

enum class External { kNo, kSkip, kRehearse };

// Where a hook runs.
enum class Ranks {
  kAll,   // with the same state on each, so the first rank's is saved
  kEach,  // on all, each with a state of its own
  kFirst,
};

struct Manifest {
  // One argument of `create`.
  struct Import {
    bool is_option;
    size_t index;  // into `options` or `requirements`
  };

  int64_t abi = 0;
  std::string name;
  std::string version;
  std::string about;
  std::vector<Event> events;
  std::vector<HookMethod> provides;
  std::vector<HookMethod> requirements;
  std::vector<OptionSpec> options;
  std::vector<Import> imports;
  Names exports;              // handlers and provided methods, in the table's order
  int64_t state_version = 0;  // 0 if it keeps no state
  int64_t oldest_state = 0;
  Names before;
  Names after;
  Names outputs;  // the files and folders that it makes in the output folder
  External external = External::kNo;
  std::optional<Ranks> declared_ranks;
  bool reads_cuda = false;  // it takes tensors in a GPU's memory
  std::string libtorch;     // MAJOR.MINOR, if it links LibTorch

  // Unless it is declared: the first alone for a hook that has an output or acts outside, and otherwise all.
  Ranks ranks() const {
    return declared_ranks.value_or(outputs.empty() && external == External::kNo ? Ranks::kAll : Ranks::kFirst);
  }

  Names event_names() const;
  bool handles(Event event) const;
  bool needs(std::string_view method) const;
  const OptionSpec* find_option(std::string_view option) const;
  std::vector<Key> keys() const;
};

// Refuses a manifest with any fault, and names all of them. `subject` starts each message.
Manifest parse_manifest(std::string_view text, const std::string& subject);

}  // namespace core
