// Work that is done ahead on worker threads and collected in order. It comes in jobs, and a job in rows.
#pragma once

#include <array>
#include <condition_variable>
#include <functional>
#include <mutex>
#include <optional>
#include <thread>
#include <vector>

namespace core {

class Conveyor {
 public:
  // Each job has one of so many slots to itself, from when it is ordered until the job after it is asked for.
  static constexpr size_t kSlots = 2;

  struct Work {
    std::function<int64_t(size_t slot)> order;           // on the caller's thread; gives the rows, and 0 at the end
    std::function<void(size_t slot, int64_t row)> make;  // on any thread
    int64_t rows_per_turn = 1;                           // that a thread takes at once
  };

  // Orders the first job.
  Conveyor(Work work, int64_t workers);
  Conveyor(const Conveyor&) = delete;
  Conveyor& operator=(const Conveyor&) = delete;
  ~Conveyor();

  // Waits for the next job, and helps with it meanwhile, which is also how it gets done without workers. Gives its
  // slot, or throws what its first failing row threw.
  size_t next();

  // The slot that `next` will give, if its job is done and has not failed.
  std::optional<size_t> peek();

 private:
  struct Job {
    int64_t rows = 0;
    int64_t taken = 0;
    int64_t done = 0;
    int64_t failed_row = 0;
    std::exception_ptr failure{};
  };

  void order(size_t slot);
  void serve();
  void take_turn(size_t slot, std::unique_lock<std::mutex>& lock);
  void close();

  Work work_;
  std::mutex mutex_;
  std::condition_variable ordered_;
  std::condition_variable finished_;
  std::array<Job, kSlots> jobs_;
  size_t due_ = 0;  // the slot that `next` gives next
  bool is_closing_ = false;
  std::vector<std::jthread> workers_;
};

}  // namespace core
