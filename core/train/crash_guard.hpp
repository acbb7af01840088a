// Names the hook in which a run crashes, calls exit() or hangs.
#pragma once

#include <pthread.h>
#include <unistd.h>

#include "core/hooks/runtime/call_site.hpp"
#include "core/ranks/watchdog.hpp"

namespace core {

// While it lives, such a crash names the hook, its function and the step, and ends the process with status 2.
class CrashGuard {
 public:
  CrashGuard(const Instances& instances, const CallSite& call_site, const RankInfo& rank_info);
  CrashGuard(const CrashGuard&) = delete;
  CrashGuard& operator=(const CrashGuard&) = delete;
  ~CrashGuard();

  // From now on a crash is also written to that file, if there is one. Once a step has begun, the status is 1.
  void begin_run(const fs::path& summary);

 private:
  static void on_crash(int number);
  static void on_exit();
  void report(const char* how, const char* cause) const;

  const Instances& instances_;
  const CallSite& call_site_;
  int rank_;  // -1 for a process on its own
  pthread_t thread_ = pthread_self();
  pid_t process_ = getpid();  // a hook may fork
  std::string summary_;
  int64_t first_step_ = 0;  // 0 until the run begins
};

// Tells the watchdog which hook the loop is in. Both arguments must outlive the result.
std::function<WatchdogCallbacks::Location()> location_in_hooks(const Instances& instances, const CallSite& call_site);

}  // namespace core
