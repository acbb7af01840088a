#include "core/data/read_ahead.hpp"

#include "core/http/object_store.hpp"

namespace core {

ReadAhead::ReadAhead(const Dataset& data)
    : ReadAhead(data.contents().stream, [&data](int64_t index) { data.fetch(index); }) {}

ReadAhead::ReadAhead(StreamPlan plan, std::function<void(int64_t)> fetch)
    : plan_(std::move(plan)), fetch_(std::move(fetch)) {}

void ReadAhead::add(const std::vector<int64_t>& indices) {
  if (!plan_.is_streamed()) return;
  {
    const std::scoped_lock lock(mutex_);
    // Where the reader has overtaken, the oldest are of no use any more.
    while (std::ssize(queue_) > 2 * (plan_.images_ahead + std::ssize(indices))) queue_.pop_front();
    queue_.insert(queue_.end(), indices.begin(), indices.end());
    while (std::ssize(threads_) < std::min(plan_.threads, std::ssize(queue_)))
      threads_.emplace_back([this] { work(); });
  }
  added_.notify_one();
}

void ReadAhead::keep_ahead_of(int64_t index, int64_t end) {
  std::vector<int64_t> coming;
  end = std::min(end, index + plan_.images_ahead);
  for (added_up_to_ = std::max(added_up_to_, index); added_up_to_ < end;) coming.push_back(added_up_to_++);
  if (!coming.empty()) add(coming);
}

void ReadAhead::close() {
  {
    const std::scoped_lock lock(mutex_);
    is_closing_ = true;
  }
  added_.notify_all();
}

// Each wakes the next, so that few are woken for images that are in the cache already.
void ReadAhead::work() {
  const CancelRequests cancel(is_closing_);
  for (std::unique_lock lock(mutex_);; lock.lock()) {
    added_.wait(lock, [&] { return is_closing_ || !queue_.empty(); });
    if (is_closing_) return;
    const int64_t index = queue_.front();
    queue_.pop_front();
    if (!queue_.empty()) added_.notify_one();
    lock.unlock();
    try {
      fetch_(index);
    } catch (const std::exception&) {
      continue;
    }
  }
}

}  // namespace core
