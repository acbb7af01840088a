// Downloads or unpacks images into the cache before they are read, on threads that mostly wait.
#pragma once

#include <atomic>
#include <condition_variable>
#include <deque>
#include <thread>

#include "core/data/dataset.hpp"

namespace core {

// It has no thread unless the data is streamed. It reports no failure, since the reader meets that again.
class ReadAhead {
 public:
  explicit ReadAhead(const Dataset& data);
  ReadAhead(StreamPlan plan, std::function<void(int64_t index)> fetch);
  ReadAhead(const ReadAhead&) = delete;
  ReadAhead& operator=(const ReadAhead&) = delete;
  ~ReadAhead() { close(); }

  // In the order in which they will be read.
  void add(const std::vector<int64_t>& indices);

  // For one who reads in order: it has come to `index`, and will stop before `end`.
  void keep_ahead_of(int64_t index, int64_t end);

  // Ends the downloads that are under way.
  void close();
  const std::atomic<bool>& is_closing() const { return is_closing_; }

 private:
  void work();

  StreamPlan plan_;
  std::function<void(int64_t)> fetch_;
  int64_t added_up_to_ = 0;
  std::mutex mutex_;
  std::condition_variable added_;
  std::deque<int64_t> queue_;
  std::atomic<bool> is_closing_ = false;
  std::vector<std::jthread> threads_;  // last, so that they end first
};

}  // namespace core
