#include "core/base/progress.hpp"

#include <fmt/format.h>
#include <unistd.h>

#include <cstdio>

#include "core/base/problems.hpp"
#include "core/base/text.hpp"

namespace core {

Progress::Progress(std::string task, int64_t total, std::string unit)
    : task_(std::move(task)), total_(total), unit_(std::move(unit)) {}

void Progress::advance(int64_t count) {
  done_ += count;
  const bool is_terminal = isatty(STDERR_FILENO) != 0;
  const double now = seconds_since(began_);
  if (done_ == 0 || now - shown_at_ < (is_terminal ? 0.1 : 30)) return;
  shown_at_ = now;
  const double left = now * static_cast<double>(total_ - done_) / static_cast<double>(done_);
  const std::string line = total_ == 0
                               ? fmt::format("{}: {}", task_, counted(done_, unit_))
                               : fmt::format("{}: {} of {}, {:.0f} s left", task_, done_, counted(total_, unit_), left);
  if (!is_terminal) return tell(line);
  std::fprintf(stderr, "\r\033[K%s", printable(line).c_str());
}

void Progress::finish() const {
  tell(fmt::format("{}: {} in {:.1f} s", task_, counted(done_, unit_), seconds_since(began_)));
}

}  // namespace core
