// How a run ended.
#pragma once

#include "core/hooks/runtime/dispatch.hpp"

namespace core {

enum class Status { kFinished, kStopped, kInterrupted, kFailed };

// As summary.json and on_end spell it.
constexpr std::string_view name_of(Status status) {
  constexpr std::array<std::string_view, 4> kNames = {"finished", "stopped", "interrupted", "failed"};
  return kNames.at(static_cast<size_t>(status));
}

struct Outcome {
  Status status;
  std::string reason{};
  std::vector<HookFailure> broken{};  // hooks that failed, and did not just vote to
  bool is_voted = false;              // a hook that works has said that the run is broken
  bool is_passed_on = false;          // the failure is another rank's, or that of the ranks together
  std::string fix{};                  // where the failure has one of its own
  std::string backtrace{};            // LibTorch's whole message, where the reason is only a line of it
};

// An image cannot be read. All ranks throw it together, between two steps, so the run can still be saved.
struct BadData : std::runtime_error {
  using std::runtime_error::runtime_error;
};

// The service that has the images has been out of reach for too long. The same command may go on later.
struct DataOutage : BadData {
  using BadData::BadData;
};

// What a loader has thrown, as a text for the ranks to exchange. Of several, the greatest counts.
std::string data_fault_of(const std::runtime_error& error);
[[noreturn]] void throw_data_fault(const std::string& fault);

}  // namespace core
