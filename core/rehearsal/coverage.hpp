// Which lines of a hook's source run. It takes no special build, only debugging information: each line gets a
// breakpoint, which is removed when it is first met.
#pragma once

#include <map>

#include "core/base/files.hpp"
#include "core/base/text.hpp"

namespace core {

class LineCoverage {
 public:
  // Reads the lines of those source files that lie under the current folder. Refuses a library that names none.
  explicit LineCoverage(fs::path library);

  // Loads the library, and sets the breakpoints. A process can do that once.
  void start() const;

  // In the process that started: a character for each line, for `unreached`.
  std::string reached() const;

  size_t lines() const { return lines_.size(); }

  // As FILE:LINE: TEXT.
  Names unreached(const std::string& reached) const;

 private:
  using Line = std::pair<fs::path, size_t>;

  void read_listing(const std::string& listing);
  bool is_own_code(const Line& line);

  fs::path library_;
  std::map<fs::path, Names> sources_;             // empty for a file that is not the hook's own
  std::map<Line, std::vector<uintptr_t>> lines_;  // where each begins in the library, perhaps several times
};

}  // namespace core
