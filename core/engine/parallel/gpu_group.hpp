// The ranks' NCCL group, and a thread that aborts it once they cannot go on together.
//
// A collective whose peer has gone holds up its stream for good, and with it any thread that copies from the GPU. So
// the abort cannot be left to the loop's thread. What was queued behind an aborted collective runs on garbage.
#pragma once

#include <condition_variable>
#include <mutex>
#include <thread>
#include <torch/csrc/distributed/c10d/Backend.hpp>

#include "core/ranks/network.hpp"

namespace core {

class GpuGroup {
 public:
  using Work = c10::intrusive_ptr<c10d::Work>;

  // `find_error` gives the backend's asynchronous error, or nothing. It is called from several threads.
  GpuGroup(c10::intrusive_ptr<c10d::Backend> backend, std::function<std::string()> find_error, Waiter& waiter);
  GpuGroup(const GpuGroup&) = delete;
  GpuGroup& operator=(const GpuGroup&) = delete;

  // Shuts down if the queued work ends soon, and otherwise aborts.
  ~GpuGroup();

  // Queues a collective. These two throw RankFailure.
  Work start(const std::function<Work(c10d::Backend&)>& collective);

  // If this returns, nothing that the GPU had finished before was cut short.
  void check();

  // An update has been queued. `is_done` may be called from another thread.
  void note_update(std::function<bool()> is_done);

  // Aborts. After this the waiter need not exist any more.
  void abandon();

  // Whether an update may have run on the results of an aborted collective.
  bool has_spoilt_update() const;

 private:
  void watch();
  bool has_failed();
  void abort();
  [[noreturn]] void fail(const std::string& error);

  c10::intrusive_ptr<c10d::Backend> backend_;
  std::function<std::string()> find_error_;
  Waiter& waiter_;

  std::mutex calls_;  // NCCL may not be aborted while another thread is in it
  Work last_work_;

  mutable std::mutex mutex_;  // for all below
  std::condition_variable changed_;
  std::function<bool()> is_update_done_;
  std::string error_;
  bool is_abandoned_ = false;
  bool is_closing_ = false;
  bool is_cut_ = false;      // the abort has begun
  bool is_aborted_ = false;  // and has ended
  bool has_spoilt_update_ = false;
  std::thread watcher_;
};

}  // namespace core
