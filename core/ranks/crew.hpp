// A team of several ranks.
#pragma once

#include "core/ranks/watch.hpp"

namespace core {

class Crew : public Team {
 public:
  // All ranks make one at the same point, with the same `name`. It starts threads.
  Crew(const Network& network, const Place& place, const std::string& name, const std::string& address, double timeout,
       Witness witness);
  ~Crew() override;

  Names exchange(std::string_view what, std::string mine) override;
  void note_progress() override;
  void give_up(const std::string& reason) override;
  std::string why_broken() const override;
  Group* group() override { return group_.get(); }

 private:
  [[noreturn]] void part_ways(const Names& doings);

  Watch watch_;
  std::unique_ptr<Group> group_;
  bool has_given_up_ = false;
};

}  // namespace core
