// Mistakes found at start-up. They are collected, so that the user sees all of them at once.
#pragma once

#include <exception>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

namespace core {

struct Problem {
  std::string text;                  // the subject, what was expected, and what was found
  std::string fix{};                 // may be empty only beside a note that shows the way
  std::vector<std::string> notes{};  // such as "closest: knn/top1"
};

using Problems = std::vector<Problem>;

// Ends the program with status 2, before any training.
class Refusal : public std::exception {
 public:
  explicit Refusal(Problems problems);
  explicit Refusal(Problem problem) : Refusal(Problems{std::move(problem)}) {}

  const Problems& problems() const { return problems_; }
  const char* what() const noexcept override { return text_.c_str(); }

 private:
  Problems problems_;
  std::string text_;
};

// Throws a Refusal unless there are none.
void refuse_if_any(const Problems& problems);

// Runs `step`, and adds what it refuses to `problems`. Returns whether it went through.
template <class Step>
bool collect(Problems& problems, const Step& step) {
  try {
    step();
    return true;
  } catch (const Refusal& refusal) {
    problems.insert(problems.end(), refusal.problems().begin(), refusal.problems().end());
    return false;
  }
}

// LibTorch puts one after its own words.
std::string_view without_backtrace(std::string_view text);

// A failure in Python has one after its own words, which `render` shows line by line.
std::string_view without_traceback(std::string_view text);

// What went wrong, in a line: without a backtrace, a script's traceback, or the place in the allocator's source.
std::string cause_of(const std::exception& error);

// By the words of the allocators for the CPU and for CUDA, since LibTorch's types are not known here.
bool is_out_of_memory(std::string_view cause);

// For a failure at start-up that is no refusal.
Problem problem_of(const std::exception& error);

// The lines that the user sees, each ending in a newline.
std::string render(const Problem& problem);

// A line on stderr, which replaces a progress bar if one is showing.
void tell(std::string_view line);

}  // namespace core
