// A run's output folder: whose it is, and how an earlier run is kept out of a new one's way.
#pragma once

#include <map>
#include <nlohmann/json_fwd.hpp>
#include <optional>

#include "core/base/files.hpp"
#include "core/base/text.hpp"

namespace core {

constexpr int64_t kRunFormat = 1;

// run.json
struct RunRecord {
  std::string id;
  int64_t attempt = 1;
  Names command;
  std::string config;       // resolved, as YAML; config.yaml is the user's to edit
  std::string data;         // the training data's identity
  std::string request;      // a digest of the flags that apply once, and of the user's hook files
  std::string resume_from;  // the checkpoint that those flags were applied to, if any
  Names reset_state;
  Names foreign;  // the folder's entries that were there before the run
  Names data_sample{};
};

// What an output folder holds now.
struct EarlierRun {
  std::optional<RunRecord> record;  // empty if there is none, or it is unreadable
  std::string record_text;
  Names outputs;       // entries with names that this run writes
  Names entries;       // all but previous-N
  std::string status;  // from summary.json; empty if the run was killed
  int64_t steps = 0;
  std::map<std::string, std::string> digests;  // of its hooks, by instance
};

Names host_outputs();

// `outputs` are the names that this run would write. Refuses the folder of a run in a newer format.
EarlierRun look_into(const fs::path& folder, const Names& outputs);

// Refuses a folder that is not writable, or that a living run holds.
void check_available(const fs::path& folder);

// The folder is this process's for as long as the object lives. The kernel lets go of a dead run's.
class FolderLock {
 public:
  // Makes the folder. Refuses one that another run holds.
  explicit FolderLock(const fs::path& folder);

 private:
  Descriptor file_;
};

// Moves these paths, which are relative to the folder, into a new previous-N in it, and gives that.
fs::path set_aside(const fs::path& folder, const Names& paths);

// `hooks` says where each came from. It is for people, and stands here since a killed run leaves no summary.
void write_run_record(const fs::path& folder, const RunRecord& record, const nlohmann::ordered_json& hooks);

}  // namespace core
