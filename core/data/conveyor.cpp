#include "core/data/conveyor.hpp"

#include <algorithm>

namespace core {

Conveyor::Conveyor(Work work, int64_t workers) : work_(std::move(work)) {
  order(0);
  try {
    for (int64_t i = 0; i < workers; ++i) workers_.emplace_back([this] { serve(); });
  } catch (...) {
    close();
    throw;
  }
}

Conveyor::~Conveyor() { close(); }

void Conveyor::close() {
  const std::scoped_lock lock(mutex_);
  is_closing_ = true;
  ordered_.notify_all();
}

// The following job is ordered before the wait, so that workers go on to it instead of idling at the end of this one.
size_t Conveyor::next() {
  const size_t slot = due_;
  const size_t following = (slot + 1) % kSlots;
  order(following);
  std::unique_lock lock(mutex_);
  const Job& job = jobs_.at(slot);
  while (job.taken < job.rows) take_turn(slot, lock);
  finished_.wait(lock, [&] { return job.done == job.rows; });
  due_ = following;
  if (job.failure) std::rethrow_exception(job.failure);
  return slot;
}

std::optional<size_t> Conveyor::peek() {
  const std::scoped_lock lock(mutex_);
  const Job& job = jobs_.at(due_);
  return job.done == job.rows && !job.failure ? std::optional(due_) : std::nullopt;
}

void Conveyor::order(size_t slot) {
  const int64_t rows = work_.order(slot);
  const std::scoped_lock lock(mutex_);
  jobs_.at(slot) = {rows};
  ordered_.notify_all();
}

void Conveyor::serve() {
  std::unique_lock lock(mutex_);
  const auto is_open = [&](size_t slot) { return jobs_.at(slot).taken < jobs_.at(slot).rows; };
  while (!is_closing_) {
    const size_t slot = is_open(due_) ? due_ : (due_ + 1) % kSlots;
    if (is_open(slot)) {
      take_turn(slot, lock);
    } else {
      ordered_.wait(lock);
    }
  }
}

void Conveyor::take_turn(size_t slot, std::unique_lock<std::mutex>& lock) {
  Job& job = jobs_.at(slot);
  const int64_t begin = job.taken;
  const int64_t end = job.taken = std::min(job.rows, begin + work_.rows_per_turn);
  lock.unlock();
  int64_t row = begin;
  std::exception_ptr failure;
  try {
    for (; row < end; ++row) work_.make(slot, row);
  } catch (...) {
    failure = std::current_exception();
  }
  lock.lock();
  if (failure && (!job.failure || row < job.failed_row)) {
    job.failure = failure;
    job.failed_row = row;
  }
  job.done += end - begin;
  if (job.done == job.rows) finished_.notify_all();
}

}  // namespace core
