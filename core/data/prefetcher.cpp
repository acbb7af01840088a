#include "core/data/prefetcher.hpp"

#include <algorithm>

namespace core {

Prefetcher::Prefetcher(Callbacks callbacks, int64_t workers) : callbacks_(std::move(callbacks)) {
  schedule(0);
  try {
    for (int64_t i = 0; i < workers; ++i) workers_.emplace_back([this] { work(); });
  } catch (...) {
    close();
    throw;
  }
}

Prefetcher::~Prefetcher() { close(); }

void Prefetcher::close() {
  const std::scoped_lock lock(mutex_);
  is_closing_ = true;
  scheduled_.notify_all();
}

// The following task is scheduled before the wait, so that workers go on to it instead of idling at the end of this
// one.
size_t Prefetcher::next() {
  const size_t slot = due_;
  const size_t following = (slot + 1) % kSlots;
  schedule(following);
  std::unique_lock lock(mutex_);
  const Task& task = tasks_.at(slot);
  while (task.taken < task.rows) run_chunk(slot, lock);
  finished_.wait(lock, [&] { return task.done == task.rows; });
  due_ = following;
  if (task.failure) std::rethrow_exception(task.failure);
  return slot;
}

std::optional<size_t> Prefetcher::peek() {
  const std::scoped_lock lock(mutex_);
  const Task& task = tasks_.at(due_);
  return task.done == task.rows && !task.failure ? std::optional(due_) : std::nullopt;
}

void Prefetcher::schedule(size_t slot) {
  const int64_t rows = callbacks_.schedule(slot);
  const std::scoped_lock lock(mutex_);
  tasks_.at(slot) = {rows};
  scheduled_.notify_all();
}

void Prefetcher::work() {
  std::unique_lock lock(mutex_);
  const auto is_open = [&](size_t slot) { return tasks_.at(slot).taken < tasks_.at(slot).rows; };
  while (!is_closing_) {
    const size_t slot = is_open(due_) ? due_ : (due_ + 1) % kSlots;
    if (is_open(slot)) {
      run_chunk(slot, lock);
    } else {
      scheduled_.wait(lock);
    }
  }
}

void Prefetcher::run_chunk(size_t slot, std::unique_lock<std::mutex>& lock) {
  Task& task = tasks_.at(slot);
  const int64_t begin = task.taken;
  const int64_t end = task.taken = std::min(task.rows, begin + callbacks_.rows_per_chunk);
  lock.unlock();
  int64_t row = begin;
  std::exception_ptr failure;
  try {
    for (; row < end; ++row) callbacks_.make(slot, row);
  } catch (...) {
    failure = std::current_exception();
  }
  lock.lock();
  if (failure && (!task.failure || row < task.failed_row)) {
    task.failure = failure;
    task.failed_row = row;
  }
  task.done += end - begin;
  if (task.done == task.rows) finished_.notify_all();
}

}  // namespace core
