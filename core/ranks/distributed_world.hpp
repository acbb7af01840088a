// A world of several ranks.
#pragma once

#include "core/ranks/watchdog.hpp"

namespace core {

class DistributedWorld : public World {
 public:
  // All ranks make one at the same point, with the same `name`. It starts threads.
  DistributedWorld(const Network& network, const RankInfo& info, const std::string& name, const std::string& address,
                   double timeout, WatchdogCallbacks callbacks);
  ~DistributedWorld() override;

  Names all_gather(std::string_view what, std::string mine) override;
  void note_progress() override;
  void give_up(const std::string& reason) override;
  std::string why_broken() const override;
  Communicator* communicator() override { return communicator_.get(); }

 private:
  [[noreturn]] void fail_on_mismatch(const Names& doings);

  Watchdog watchdog_;
  std::unique_ptr<Communicator> communicator_;
  bool has_given_up_ = false;
};

}  // namespace core
