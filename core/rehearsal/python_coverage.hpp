// The lines of a Python hook's functions that run. This process must be the interpreter.
#pragma once

#include "core/base/python.hpp"
#include "core/rehearsal/coverage.hpp"

namespace core {

class PythonCoverage : public Coverage {
 public:
  PythonCoverage(const fs::path& source, const fs::path& path)
      : lines_(ask_python({{"do", "list_lines"}, {"source", source}, {"path", path}}).at("lines").get<Names>()) {}

  void start() const override { ask_python({{"do", "trace_lines"}}); }
  std::string reached() const override { return ask_python({{"do", "reached_lines"}}).at("reached"); }
  size_t lines() const override { return lines_.size(); }

  Names unreached(const std::string& reached) const override {
    Names found;
    for (size_t i = 0; i < lines_.size(); ++i) {
      if (reached.at(i) != '1') found.push_back(lines_[i]);
    }
    return found;
  }

 private:
  Names lines_;
};

}  // namespace core
