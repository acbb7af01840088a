// Saves and exits with status 75 before a scheduler would kill the process.
#include <unistd.h>

#include <algorithm>
#include <cstdlib>
#include <ctime>
#include <fstream>
#include <sstream>

#include <sslrun/hook.hpp>

#include "duration.hpp"

namespace {

// Seconds since boot: the clock on which the kernel notes when a process started.
double now() {
  timespec time{};
  clock_gettime(CLOCK_BOOTTIME, &time);
  return static_cast<double>(time.tv_sec) + static_cast<double>(time.tv_nsec) / 1e9;
}

// Reading the data and the rehearsal count against a limit too. The start is field 22 of /proc/self/stat, whose second
// field is a name in brackets that may hold spaces.
double process_start() {
  std::string line;
  std::getline(std::ifstream("/proc/self/stat"), line);
  std::istringstream fields(line.substr(line.rfind(')') + 1));
  std::string passed_over;
  for (int field = 3; field < 22; ++field) fields >> passed_over;
  double ticks = 0;
  fields >> ticks;
  return ticks > 0 ? ticks / static_cast<double>(sysconf(_SC_CLK_TCK)) : now();
}

double seconds_of(const std::string& option, const std::string& text) {
  if (const std::optional<double> seconds = parse_seconds(text)) return *seconds;
  throw sslrun::Error(option + " is '" + text + "', expected a time such as 90s, 45m, 1h30m, 04:00:00 or 2-00:00:00");
}

struct TimeLimit {
  std::string limit;
  std::string margin;
  sslrun::host::Interrupt interrupt;
  sslrun::host::Warn warn;

  double deadline = INFINITY;  // less the margin
  double last_safe_point = 0;
  double longest_stretch = 0;  // between safe points, so with an evaluation once there has been one

  void on_start(const sslrun::Run& /*run*/) {
    const double start = process_start();
    const double allowed = limit.empty() ? allowed_by_slurm(now() - start) : seconds_of("limit", limit);
    const double spare = margin == "auto" ? std::min(allowed / 10, 120.0) : seconds_of("margin", margin);
    if (!limit.empty() && spare >= allowed) {
      throw sslrun::Error("a limit of " + limit + " with a margin of " + margin + " leaves no time; raise limit");
    }
    deadline = start + allowed - spare;
    last_safe_point = now();
  }

  double allowed_by_slurm(double age) const {
    const char* text = std::getenv("SLURM_JOB_END_TIME");
    const int64_t end = text == nullptr ? 0 : std::strtoll(text, nullptr, 10);
    if (end > 0) return age + static_cast<double>(end - std::time(nullptr));
    warn("limit is not set, and neither is SLURM_JOB_END_TIME, so this run has no time limit");
    return INFINITY;
  }

  void on_step(const sslrun::Run& run) { check(run); }

  void on_epoch_end(const sslrun::Run& run) {
    if (run.step < run.steps) check(run);
  }

  void on_safe_point(const sslrun::Run& /*run*/) { last_safe_point = now(); }

  // The vote is cast while one more stretch would still fit, since it cannot be cast again before that has ended.
  void check(const sslrun::Run& run) {
    longest_stretch = std::max(longest_stretch, now() - last_safe_point);
    if (!run.rehearsal && now() + longest_stretch >= deadline) interrupt("the time limit is near");
  }
};

}  // namespace

// clang-format off
SSLRUN_HOOK(TimeLimit, "time_limit", "1.0.0", "Saves and exits with status 75 before a wall-clock limit.",
            SSLRUN_OPTION(limit, "",
                          "The time from the start of the process, such as 4h; empty for the end of the Slurm job."),
            SSLRUN_OPTION(margin, "auto", "Time kept for the save; auto is a tenth of the limit, and at most 2m."),
            SSLRUN_REQUIRES(interrupt), SSLRUN_REQUIRES(warn),
            SSLRUN_ON(on_start), SSLRUN_ON(on_step), SSLRUN_ON(on_epoch_end), SSLRUN_ON(on_safe_point))
// clang-format on
