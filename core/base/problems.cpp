#include "core/base/problems.hpp"

#include <unistd.h>

#include <cstdio>

#include "core/base/text.hpp"

namespace core {

Refusal::Refusal(Problems problems) : problems_(std::move(problems)) {
  for (const Problem& problem : problems_) text_ += render(problem);
}

void refuse_if_any(const Problems& problems) {
  if (!problems.empty()) throw Refusal(problems);
}

Problem problem_of(const std::exception& error) {
  if (dynamic_cast<const std::bad_alloc*>(&error) != nullptr)
    return {"there is not enough memory to start", "use a smaller batch, image size or model"};
  return {error.what(), "mend what that names, and run the command again"};
}

std::string render(const Problem& problem) {
  std::string lines = "error: " + printable(problem.text) + "\n";
  for (const std::string& note : problem.notes) lines += "  " + printable(note) + "\n";
  if (!problem.fix.empty()) lines += "  fix: " + printable(problem.fix) + "\n";
  return lines;
}

void tell(std::string_view line) {
  std::fprintf(stderr, "%s%s\n", isatty(STDERR_FILENO) != 0 ? "\r\033[K" : "", printable(line).c_str());
}

}  // namespace core
