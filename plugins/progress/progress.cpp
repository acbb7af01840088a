// Shows how the run is going, on stderr: a bar on a terminal, and plain lines anywhere else.
#include <sys/ioctl.h>
#include <unistd.h>

#include <algorithm>
#include <chrono>
#include <cstdio>
#include <cstdlib>
#include <iomanip>
#include <map>
#include <sstream>

#include <sslrun/hook.hpp>

#include "../metric_groups.hpp"

namespace {

using Clock = std::chrono::steady_clock;

std::string clock_time(double seconds) {
  const auto whole = static_cast<int64_t>(seconds);
  std::ostringstream text;
  text << std::setfill('0');
  if (whole >= 3600) text << whole / 3600 << ':' << std::setw(2);
  text << whole / 60 % 60 << ':' << std::setw(2) << whole % 60;
  return text.str();
}

size_t terminal_width() {
  winsize size{};
  return ioctl(STDERR_FILENO, TIOCGWINSZ, &size) == 0 && size.ws_col > 0 ? size.ws_col : 80;
}

struct Progress {
  std::string style;
  double every_seconds{};
  sslrun::host::Metrics metrics;

  bool bar = false;
  double seconds_per_step = 0;  // smoothed
  int64_t steps_seen = 0;
  Clock::time_point next_report;

  void on_start(const sslrun::Run& /*run*/) {
    const char* term = std::getenv("TERM");
    const bool terminal = isatty(STDERR_FILENO) != 0 && (term == nullptr || std::string_view(term) != "dumb");
    bar = style == "bar" || (style == "auto" && terminal);
  }

  void on_step(const sslrun::Run& run) {
    const double weight = std::max(0.05, 1.0 / static_cast<double>(++steps_seen));
    seconds_per_step += weight * (static_cast<double>(run.batch_size) / run.images_per_s - seconds_per_step);
    const bool epoch_ends = run.step % run.steps_per_epoch == 0 || run.step == run.steps;
    if (Clock::now() < next_report && !epoch_ends) return;
    next_report = Clock::now() + std::chrono::milliseconds(bar ? 100 : static_cast<int64_t>(every_seconds * 1000));

    std::ostringstream text;
    text << "epoch " << run.epoch << '/' << run.epochs << "  step " << run.step << '/' << run.steps << "  loss "
         << std::setprecision(4) << run.loss << "  lr " << std::setprecision(3) << run.lr << "  " << std::fixed
         << std::setprecision(0) << static_cast<double>(run.batch_size) / seconds_per_step << " images/s  "
         << clock_time(seconds_per_step * static_cast<double>(run.steps - run.step)) << " left";
    if (bar) {
      draw(text.str(), static_cast<double>(run.step) / static_cast<double>(run.steps));
    } else {
      print(text.str());
    }
  }

  void on_eval(const sslrun::Run& run) const {
    std::ostringstream text;
    text << "epoch " << run.epoch << '/' << run.epochs << std::setprecision(4);
    constexpr int kMostOfAGroup = 4;
    const auto all = metrics();
    std::map<std::string, int> sizes;
    for (const auto& metric : all) ++sizes[std::string(group_of(metric[0].as<std::string>()))];
    for (const auto& metric : all) {
      const auto name = metric[0].as<std::string>();
      const std::string group(group_of(name));
      if (group.empty() || sizes[group] <= kMostOfAGroup) text << "  " << name << ' ' << metric[1].as<double>();
    }
    print(text.str());
  }

  void on_end(const sslrun::Run& /*run*/) const {
    if (bar) std::fputs("\r\033[K", stderr);
  }

  // The line never wraps, or the next one could not replace it.
  static void draw(std::string text, double done) {
    const size_t width = terminal_width() - 1;
    if (width >= text.size() + 8) {
      const size_t cells = std::min<size_t>(30, width - text.size() - 3);
      const auto full = static_cast<size_t>(done * static_cast<double>(cells));
      text = '[' + std::string(full, '#') + std::string(cells - full, '-') + "] " + text;
    }
    std::fprintf(stderr, "\r%s\033[K", text.substr(0, width).c_str());
  }

  void print(const std::string& line) const { std::fprintf(stderr, "%s%s\n", bar ? "\r\033[K" : "", line.c_str()); }
};

}  // namespace

// clang-format off
SSLRUN_HOOK(Progress, "progress", "1.0.0", "Shows the loss, the rate, the speed and the time left.",
            SSLRUN_OPTION(style, "auto", "auto is a bar on a terminal, and lines elsewhere.").choices("auto, bar, lines"),
            SSLRUN_OPTION(every_seconds, "10", "The time between lines.").min("0").max("86400"),
            SSLRUN_REQUIRES(metrics),
            SSLRUN_RANKS("first"),
            SSLRUN_ON(on_start), SSLRUN_ON(on_step), SSLRUN_ON(on_eval), SSLRUN_ON(on_end))
// clang-format on
