// Lines for the user. Rank 0 prints its own at once, and those of other ranks when the votes are next settled.
#pragma once

#include <utility>

#include "core/base/problems.hpp"
#include "core/ranks/world.hpp"

namespace core {

class RankLog {
 public:
  // Nobody sees the output of a rehearsal, so that keeps its warnings.
  RankLog(const World& world, bool keeps_warnings) : world_(world), keeps_warnings_(keeps_warnings) {}

  void say(const std::string& line) {
    if (world_.is_first()) tell(line);
    if (world_.size > 1) unsent_.push_back(line);
  }

  void warn(const std::string& text) {
    say("warning: " + text);
    if (keeps_warnings_) warnings_.push_back(text);
  }

  Names take_unsent() { return std::exchange(unsent_, {}); }
  const Names& warnings() const { return warnings_; }

 private:
  const World& world_;
  bool keeps_warnings_;
  Names unsent_;
  Names warnings_;
};

}  // namespace core
