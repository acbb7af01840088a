// Logs this process's memory and CPU use, and how long the loop waits for the loader.
#include <sys/resource.h>
#include <unistd.h>

#include <algorithm>
#include <chrono>
#include <ctime>
#include <fstream>

#include <sslrun/hook.hpp>

namespace {

double resident_mib() {
  double pages = 0;
  std::ifstream("/proc/self/statm") >> pages >> pages;  // the second number
  return pages * static_cast<double>(sysconf(_SC_PAGESIZE)) / (1 << 20);
}

double peak_mib() {
  rusage usage{};
  getrusage(RUSAGE_SELF, &usage);
  return static_cast<double>(usage.ru_maxrss) / 1024;
}

struct Seconds {
  double wall = 0;
  double cpu = 0;
  double waiting = 0;
};

struct SystemStats {
  int64_t every_steps{};
  sslrun::Writes memory_metric;
  sslrun::Writes peak_metric;
  sslrun::Writes cpu_metric;
  sslrun::Writes wait_metric;
  sslrun::host::Timings timings;

  Seconds last;

  Seconds so_far() const {
    Seconds seconds{std::chrono::duration<double>(std::chrono::steady_clock::now().time_since_epoch()).count(),
                    static_cast<double>(std::clock()) / CLOCKS_PER_SEC};
    for (const auto& pair : timings()) {
      if (pair[0].as<std::string>() == "data") seconds.waiting = pair[1].as<double>();
    }
    return seconds;
  }

  void on_start(const sslrun::Run& /*run*/) { last = so_far(); }

  void on_step(const sslrun::Run& run) {
    if (run.step % every_steps != 0 && run.step != run.steps) return;
    const Seconds now = so_far();
    const double memory = resident_mib();
    memory_metric.set(memory);
    peak_metric.set(std::max(memory, peak_mib()));  // the kernel brings its peak up to date only now and then
    cpu_metric.set((now.cpu - last.cpu) / (now.wall - last.wall));
    wait_metric.set((now.waiting - last.waiting) / (now.wall - last.wall));
    last = now;
  }
};

}  // namespace

// clang-format off
SSLRUN_HOOK(SystemStats, "system_stats", "1.0.0", "Logs the memory, the CPU use and the wait for the loader.",
            SSLRUN_OPTION(every_steps, "10", "Measure after every so many steps, and at the last.").min("1"),
            SSLRUN_OPTION(memory_metric, "system/memory_mib", "The metric for the resident memory."),
            SSLRUN_OPTION(peak_metric, "system/peak_memory_mib", "The metric for its highest value so far."),
            SSLRUN_OPTION(cpu_metric, "system/cpu_cores", "The metric for the number of cores kept busy."),
            SSLRUN_OPTION(wait_metric, "system/loader_wait", "The metric for the share of time spent waiting for data."),
            SSLRUN_REQUIRES(timings),
            SSLRUN_RANKS("first"),
            SSLRUN_ON(on_start), SSLRUN_ON(on_step))
// clang-format on
