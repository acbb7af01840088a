// Ranks at start-up, while they may have no thread: they talk through the store alone.
#pragma once

#include "core/ranks/store_process.hpp"
#include "core/ranks/watch.hpp"

namespace core {

class Meeting {
 public:
  // Returns once all ranks have come, and refuses if one has not within `timeout` seconds. With a single rank, it
  // opens nothing.
  Meeting(const Network& network, Place place, double timeout);
  Meeting(const Meeting&) = delete;
  Meeting& operator=(const Meeting&) = delete;
  ~Meeting();

  const Place& place() const { return place_; }

  // Gives every rank's text, in the order of the ranks. Refuses if one does not come in time.
  Names exchange(const std::string& mine);

  // All ranks call it at the same point, with a name that no earlier team of the job had. It may be called in a fork.
  std::unique_ptr<Team> form_team(const std::string& name, Witness witness) const;

 private:
  std::string collect_all(const std::string& round);
  std::optional<std::string> wait_for(const std::string& key, Clock::time_point began, double seconds);
  void find_own_address();
  [[noreturn]] void refuse_lost(const std::string& error) const;

  const Network& network_;
  Place place_;
  double timeout_;
  std::optional<StoreProcess> server_;
  std::unique_ptr<Store> store_;
  std::string address_;
  int rounds_ = 0;
};

}  // namespace core
