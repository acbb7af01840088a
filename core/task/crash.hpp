// The last words of a run in which a hook crashes or calls exit().
#pragma once

#include <pthread.h>
#include <unistd.h>

#include "core/hooks/breadcrumb.hpp"
#include "core/ranks/place.hpp"

namespace core {

// While it lives, such a crash names the hook, its function and the step, and ends the process with status 2.
class CrashGuard {
 public:
  CrashGuard(const Instances& instances, const Breadcrumb& breadcrumb, const Place& place);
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
  const Breadcrumb& breadcrumb_;
  int rank_;  // -1 for a process on its own
  pthread_t thread_ = pthread_self();
  pid_t process_ = getpid();  // a hook may fork
  std::string summary_;
  int64_t first_step_ = 0;  // 0 until the run begins
};

}  // namespace core
