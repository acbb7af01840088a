// Ranks at start-up, while they may have no thread: they talk through the store alone.
#pragma once

#include "core/ranks/store_process.hpp"
#include "core/ranks/watchdog.hpp"

namespace core {

class Rendezvous {
 public:
  // Returns once all ranks have come, and refuses if one has not within `timeout` seconds. With a single rank, it
  // opens nothing.
  Rendezvous(const Network& network, RankInfo info, double timeout);
  Rendezvous(const Rendezvous&) = delete;
  Rendezvous& operator=(const Rendezvous&) = delete;
  ~Rendezvous();

  const RankInfo& rank_info() const { return info_; }

  // Whether the launcher has started the job's ranks before. Those may have run on until these met.
  bool is_restart() const { return is_restart_; }

  // Gives every rank's text, in the order of the ranks. Refuses if one does not come in time.
  Names all_gather(const std::string& mine);

  // All ranks call it at the same point, with a name that no earlier world of the job had. It may be called in a fork.
  std::unique_ptr<World> form_world(const std::string& name, WatchdogCallbacks callbacks) const;

 private:
  std::string collect_all(const std::string& round);
  std::optional<std::string> wait_for(const std::string& key, Clock::time_point began, double seconds);
  void find_own_address();
  [[noreturn]] void refuse_lost(const std::string& error) const;
  [[noreturn]] void refuse_missing(const Names& missing) const;

  const Network& network_;
  RankInfo info_;
  double timeout_;
  std::optional<StoreProcess> server_;
  std::unique_ptr<Store> store_;
  std::string address_;
  int rounds_ = 0;
  bool is_restart_ = false;
};

}  // namespace core
