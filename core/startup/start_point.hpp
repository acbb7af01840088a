// Whether a run starts afresh or goes on, and from where. docs/guides/resume.md has the rules.
#pragma once

#include "core/startup/plan.hpp"
#include "core/store/checkpoint.hpp"
#include "core/store/run_folder.hpp"

namespace core {

struct StartPoint {
  bool is_done = false;  // the folder holds this very run, finished
  std::optional<Checkpoint> checkpoint;
  RunRecord record;
  Names to_set_aside;            // in the output folder
  Names notes;                   // for the user
  std::string record_seen;       // run.json as it was when this was decided
  bool awaits_download = false;  // for `check`: the run would go on from a checkpoint that is still in a bucket
};

// As RunRecord::request.
std::string digest_of_request(const Plan& plan, const Request& request);

// Changes nothing. Refuses to touch an earlier run unless that is asked for, and a checkpoint that does not fit.
StartPoint decide_start(const Plan& plan, const Request& request);

// Takes the output folder, sets aside what is in the way, and writes run.json and config.yaml.
FolderLock claim_folder(const Plan& plan, const StartPoint& start);

}  // namespace core
