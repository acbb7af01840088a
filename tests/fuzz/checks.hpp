// What fuzz targets are written with. A target says whether its input was accepted, and throws if anything but a clean
// refusal comes of it. tools/fuzz searches with the targets, and the property tests run them in every build.
#pragma once

#include <stdexcept>

#include "core/base/problems.hpp"

namespace fuzz {

inline void require(bool holds, const std::string& what) {
  if (!holds) throw std::logic_error(what);
}

// `read` may throw a Refusal, or add to the problems that it is given.
template <class Read>
bool is_accepted(const Read& read) {
  core::Problems problems;
  core::collect(problems, [&] { read(problems); });
  for (const core::Problem& problem : problems) {
    const std::string text = core::render(problem);
    require(!problem.fix.empty(), "a refusal has no fix: " + text);
    require(text.find_first_of("\x1b\r") == std::string::npos, "a refusal can steer the terminal");
  }
  return problems.empty();
}

}  // namespace fuzz
