// Which lines of a hook's source run.
#pragma once

#include <map>

#include "core/base/files.hpp"
#include "core/base/text.hpp"

namespace core {

class Coverage {
 public:
  virtual ~Coverage() = default;

  // A process can do that once.
  virtual void start() const = 0;

  // In the process that started: a character for each line, for `unreached`.
  virtual std::string reached() const = 0;

  virtual size_t lines() const = 0;

  // As FILE:LINE: TEXT.
  virtual Names unreached(const std::string& reached) const = 0;
};

// Of a library. It takes no special build, only debugging information: each line gets a breakpoint, which is removed
// when it is first met.
class LineCoverage : public Coverage {
 public:
  // Reads the lines of those source files that lie under the current folder. Refuses a library that names none.
  explicit LineCoverage(fs::path library);

  void start() const override;
  std::string reached() const override;
  size_t lines() const override { return lines_.size(); }
  Names unreached(const std::string& reached) const override;

 private:
  using Line = std::pair<fs::path, size_t>;

  void read_listing(const std::string& listing);
  bool is_own_code(const Line& line);

  fs::path library_;
  std::map<fs::path, Names> sources_;             // empty for a file that is not the hook's own
  std::map<Line, std::vector<uintptr_t>> lines_;  // where each begins in the library, perhaps several times
};

}  // namespace core
