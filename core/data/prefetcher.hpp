// Work that is done ahead on worker threads and collected in order. It comes in tasks, and a task in rows.
#pragma once

#include <array>
#include <condition_variable>
#include <functional>
#include <mutex>
#include <optional>
#include <thread>
#include <vector>

namespace core {

class Prefetcher {
 public:
  // Each task has one of so many slots to itself, from when it is scheduled until the task after it is asked for.
  static constexpr size_t kSlots = 2;

  struct Callbacks {
    std::function<int64_t(size_t slot)> schedule;        // on the caller's thread; gives the rows, and 0 at the end
    std::function<void(size_t slot, int64_t row)> make;  // on any thread
    int64_t rows_per_chunk = 1;                          // that a thread takes at once
  };

  // Schedules the first task.
  Prefetcher(Callbacks callbacks, int64_t workers);
  Prefetcher(const Prefetcher&) = delete;
  Prefetcher& operator=(const Prefetcher&) = delete;
  ~Prefetcher();

  // Waits for the next task, and helps with it meanwhile, which is also how it gets done without workers. Gives its
  // slot, or throws what its first failing row threw.
  size_t next();

  // The slot that `next` will give, if its task is done and has not failed.
  std::optional<size_t> peek();

 private:
  struct Task {
    int64_t rows = 0;
    int64_t taken = 0;
    int64_t done = 0;
    int64_t failed_row = 0;
    std::exception_ptr failure{};
  };

  void schedule(size_t slot);
  void work();
  void run_chunk(size_t slot, std::unique_lock<std::mutex>& lock);
  void close();

  Callbacks callbacks_;
  std::mutex mutex_;
  std::condition_variable scheduled_;
  std::condition_variable finished_;
  std::array<Task, kSlots> tasks_;
  size_t due_ = 0;  // the slot that `next` gives next
  bool is_closing_ = false;
  std::vector<std::jthread> workers_;
};

}  // namespace core
