// The task loop.
#pragma once

#include "core/task/session.hpp"

namespace core {

enum class Status { kFinished, kStopped, kInterrupted, kFailed };

// As summary.json and on_end spell it.
std::string_view name_of(Status status);

struct Outcome {
  Status status;
  std::string reason{};
  std::vector<HookFailure> broken{};  // hooks that failed, and did not just vote to
  bool is_voted = false;              // a hook that works has said that the run is broken
  bool is_passed_on = false;          // the failure is another rank's, or that of the ranks together
};

// From on_start to on_end, whatever goes wrong in between. The output folder must exist.
Outcome run_loop(Session& session);

}  // namespace core
