// Says where this process spends time and memory. None of it is a metric or saved state, since no two runs agree on it.
#include <sys/resource.h>
#include <unistd.h>

#include <algorithm>
#include <chrono>
#include <iomanip>
#include <map>
#include <sstream>
#include <utility>

#include <sslrun/hook.hpp>

#include "../whole_file.hpp"
#include "trace.hpp"

namespace {

using Clock = std::chrono::steady_clock;

double resident_mib() {
  double mapped = 0;
  double resident = 0;
  std::ifstream("/proc/self/statm") >> mapped >> resident;
  return resident * static_cast<double>(sysconf(_SC_PAGESIZE)) / (1 << 20);
}

double peak_mib() {
  rusage usage{};
  getrusage(RUSAGE_SELF, &usage);
  return static_cast<double>(usage.ru_maxrss) / 1024;
}

struct Profile {
  int64_t trace_steps{};
  sslrun::host::Timings timings;
  sslrun::host::Log log;
  sslrun::host::AddResult add_result;

  Clock::time_point origin;
  int64_t first_step = 0;  // the last one before this process
  Trace trace;
  bool tracing = false;
  int64_t step_start = 0;
  int64_t phase_start = 0;
  bool has_loss = false;  // so what comes before the next micro-batch is a backward pass
  std::map<std::string, double> seconds_before;

  void on_start(const sslrun::Run& run) {
    origin = Clock::now();
    first_step = run.step;
    tracing = trace_steps > 0;
  }

  // Each event ends the phase before it.
  void on_batch(const sslrun::Run& run) { end_phase(run, has_loss ? "backward" : "data"); }
  void on_forward(const sslrun::Run& run) { end_phase(run, "forward"); }
  void on_backward(const sslrun::Run& run) { end_phase(run, "backward"); }
  void on_step(const sslrun::Run& run) { end_phase(run, "update"); }
  void on_eval(const sslrun::Run& run) { end_phase(run, "eval"); }

  void on_loss(const sslrun::Run& run) {
    end_phase(run, "loss");
    has_loss = true;
  }

  void end_phase(const sslrun::Run& run, std::string_view name) {
    if (!tracing) return;
    const int64_t now = std::chrono::duration_cast<std::chrono::microseconds>(Clock::now() - origin).count();
    trace.span(name, std::exchange(phase_start, now), now, run.step);
    has_loss = false;
  }

  void on_safe_point(const sslrun::Run& run) {
    if (!tracing) return;
    trace.span("step", step_start, phase_start, run.step);
    trace.counter("memory (MiB)", step_start, resident_mib());
    for (const auto& [name, seconds] : spent()) {
      trace.counter(name + " (ms)", step_start, 1000 * (seconds - std::exchange(seconds_before[name], seconds)));
    }
    step_start = phase_start;
    if (run.step - first_step >= trace_steps || trace.is_full()) end_trace(run);
  }

  void end_trace(const sslrun::Run& run) {
    if (std::exchange(tracing, false)) write_whole_file(run, "trace.json", std::exchange(trace, {}).json());
  }

  // The largest first.
  std::vector<std::pair<std::string, double>> spent() const {
    std::vector<std::pair<std::string, double>> parts;
    for (const auto& timing : timings()) parts.emplace_back(timing[0].as<std::string>(), timing[1].as<double>());
    std::ranges::sort(parts, [](const auto& a, const auto& b) { return a.second > b.second; });
    return parts;
  }

  void on_end(const sslrun::Run& run) {
    end_trace(run);
    const auto parts = spent();
    const int64_t steps = run.step - first_step;
    double total = 0;
    for (const auto& part : parts) total += part.second;

    const auto peak = static_cast<int64_t>(peak_mib());
    Json profile;
    profile["steps"] = steps;
    profile["peak_memory_mib"] = peak;
    profile["seconds"] = Json::object();
    log("  seconds   ms/step   share");
    for (const auto& [name, seconds] : parts) {
      profile["seconds"][name] = seconds;
      std::ostringstream line;
      line << std::fixed << std::setprecision(2) << std::setw(9) << seconds << std::setw(10)
           << 1000 * seconds / static_cast<double>(std::max<int64_t>(steps, 1)) << std::setw(7)
           << (total > 0 ? 100 * seconds / total : 0) << "%  " << name;
      log(line.str());
    }
    log("peak memory " + std::to_string(peak) + " MiB");
    write_whole_file(run, "profile.json", text_of(profile) + '\n');
    add_result("profile.json");
    add_result("trace.json");
  }
};

}  // namespace

// clang-format off
SSLRUN_HOOK(Profile, "profile", "1.0.0",
            "Reports time by phase and by hook, and memory, and writes a trace for Perfetto.",
            SSLRUN_OPTION(trace_steps, "500",
                          "How many steps to trace, from the first of this process; 0 for no trace.").min("0"),
            SSLRUN_REQUIRES(timings), SSLRUN_REQUIRES(log), SSLRUN_REQUIRES(add_result),
            SSLRUN_OUTPUT("profile.json"), SSLRUN_OUTPUT("trace.json"),
            SSLRUN_ON(on_start), SSLRUN_ON(on_batch), SSLRUN_ON(on_forward), SSLRUN_ON(on_loss), SSLRUN_ON(on_backward),
            SSLRUN_ON(on_step), SSLRUN_ON(on_eval), SSLRUN_ON(on_safe_point), SSLRUN_ON(on_end))
// clang-format on
