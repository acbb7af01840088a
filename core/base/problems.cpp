#include "core/base/problems.hpp"

#include <unistd.h>

#include <algorithm>
#include <cstdio>

#include "core/base/text.hpp"

namespace core {

Refusal::Refusal(Problems problems) : problems_(std::move(problems)) {
  for (const Problem& problem : problems_) text_ += render(problem);
}

void refuse_if_any(const Problems& problems) {
  if (!problems.empty()) throw Refusal(problems);
}

std::string_view without_backtrace(std::string_view text) {
  return text.substr(0, std::min(text.find("\nException raised"), text.find("\nframe #")));
}

std::string_view without_traceback(std::string_view text) {
  return text.substr(0, text.find("\nTraceback (most recent call last):\n"));
}

std::string cause_of(const std::exception& error) {
  std::string_view text = without_backtrace(error.what());
  if (text.find("TorchScript interpreter") != std::string_view::npos) {
    text = text.substr(0, text.find_last_not_of(" \n") + 1);
    text.remove_prefix(text.rfind('\n') + 1);
  }
  if (const size_t own = text.find("DefaultCPUAllocator: "); own != std::string_view::npos) text.remove_prefix(own);
  return dynamic_cast<const std::bad_alloc*>(&error) != nullptr ? "out of memory" : std::string(text);
}

bool is_out_of_memory(std::string_view cause) {
  return cause.find("out of memory") != std::string_view::npos ||
         cause.find("can't allocate memory") != std::string_view::npos;
}

Problem problem_of(const std::exception& error) {
  const std::string cause = cause_of(error);
  if (is_out_of_memory(cause))
    return {"there is not enough memory to start", "use a smaller batch, image size or model"};
  return {cause, "mend what that names, and run the command again"};
}

std::string render(const Problem& problem) {
  const std::string_view first = without_traceback(problem.text);
  std::string lines = "error: " + printable(first) + "\n";
  for (std::string_view rest = std::string_view(problem.text).substr(first.size()); !rest.empty();) {
    const std::string_view line = rest.substr(1, rest.find('\n', 1) - 1);
    lines += "  " + printable(line) + "\n";
    rest.remove_prefix(1 + line.size());
  }
  for (const std::string& note : problem.notes) lines += "  " + printable(note) + "\n";
  if (!problem.fix.empty()) lines += "  fix: " + printable(problem.fix) + "\n";
  return lines;
}

void tell(std::string_view line) {
  std::fprintf(stderr, "%s%s\n", isatty(STDERR_FILENO) != 0 ? "\r\033[K" : "", printable(line).c_str());
}

}  // namespace core
