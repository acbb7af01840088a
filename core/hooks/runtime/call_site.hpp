// Where in the hooks the loop is right now. A crash handler reads it, and so does the process that watches a rehearsal.
#pragma once

#include <atomic>

#include "core/hooks/manifest/instance.hpp"

namespace core {

// A hook's functions are numbered as its exports are. These are the others.
enum : int32_t { kLoading = -1, kCreate = -2, kDestroy = -3, kSaveState = -4, kLoadState = -5 };

// Numbers alone, so that it can lie in memory that two processes share.
struct CallSite {
  static constexpr int32_t kHost = -1;

  std::atomic<int32_t> hook = kHost;
  std::atomic<int32_t> function = 0;
  std::atomic<int32_t> event = -1;  // whose handler is under way, if any
  std::atomic<int64_t> step = 0;
  std::atomic<uint64_t> calls = 0;  // it stands still while a hook hangs

  void count_call() { calls.store(calls.load(std::memory_order_relaxed) + 1, std::memory_order_relaxed); }

  void move_to(int32_t hook_index, int32_t function_index) {
    hook.store(hook_index, std::memory_order_relaxed);
    function.store(function_index, std::memory_order_relaxed);
  }
};

// Allocates nothing, so a signal handler may call it.
inline const char* function_name(const Manifest& manifest, int32_t function) {
  switch (function) {
    case kLoading: return "its library's start-up code";
    case kCreate: return "create";
    case kDestroy: return "destroy";
    case kSaveState: return "save_state";
    case kLoadState: return "load_state";
    default: break;
  }
  const auto index = static_cast<size_t>(function);
  return index < manifest.exports.size() ? manifest.exports[index].c_str() : "an unknown function";
}

}  // namespace core
