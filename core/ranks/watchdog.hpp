// Notices that a job has stopped moving, and finds the rank at fault.
//
// Each rank sends the store a heartbeat a few times a second: where it is and whether it is waiting. A rank that has
// lost a connection, or has seen no rank make progress for the timeout, reads all heartbeats and proposes a verdict.
// The first to reach the store stands for all.
#pragma once

#include <functional>
#include <thread>

#include "core/base/clock.hpp"
#include "core/ranks/network.hpp"

namespace core {

// A launcher sets it when a rank has ended too soon.
constexpr const char* kDeathKey = "death";

inline std::string prefix_of(const RankInfo& info) { return "ssl-run/" + info.job; }

// Both are called from another thread.
struct WatchdogCallbacks {
  struct Location {
    std::string text;
    bool is_in_hook;
  };

  std::function<Location()> where;

  // The loop's thread has not taken up the verdict, so the process is about to be ended with status 1.
  std::function<void(const std::string& verdict)> on_abort;
};

class Watchdog : public Waiter {
 public:
  // `name` tells this world's keys from those of the job's others.
  Watchdog(std::unique_ptr<Store> store, const RankInfo& info, const std::string& name, double timeout,
           WatchdogCallbacks callbacks);
  ~Watchdog() override;

  void set_waiting(Waiting how) override;
  void check() override;
  void connection_failed(const std::string& error) override;

  void note_progress();

  // Proposes it, unless there is a verdict. The loop's thread is now ending the run, and is given time for that.
  void give_up(const std::string& reason);

  // Empty while there is none.
  std::string verdict() const;

 private:
  struct State;

  void judge();

  std::shared_ptr<State> state_;  // shared with the poller, which may be stuck in the network for good
  WatchdogCallbacks callbacks_;
  std::thread poller_;
  std::thread judge_;
};

}  // namespace core
