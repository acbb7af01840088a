#include "core/engine/parallel/gpu_group.hpp"

#include <algorithm>

#include "core/base/clock.hpp"
#include "core/base/problems.hpp"

namespace core {
namespace {

constexpr std::chrono::milliseconds kBetweenLooks{50};
constexpr double kSecondsForUpdate = 1;  // well within those that the watchdog gives a rank after its verdict
constexpr double kSecondsForLastWork = 10;
constexpr std::chrono::seconds kLongestAbort{10};

// A GPU that has failed throws at every question.
bool comes_true(const std::function<bool()>& is_true, double seconds) {
  try {
    for (const Clock::time_point began = Clock::now(); !is_true(); std::this_thread::sleep_for(kBetweenLooks / 10)) {
      if (seconds_since(began) >= seconds) return false;
    }
  } catch (const std::exception&) {
    return false;
  }
  return true;
}

}  // namespace

GpuGroup::GpuGroup(c10::intrusive_ptr<c10d::Backend> backend, std::function<std::string()> find_error, Waiter& waiter)
    : backend_(std::move(backend)), find_error_(std::move(find_error)), waiter_(waiter) {
  watcher_ = std::thread([this] { watch(); });
}

GpuGroup::~GpuGroup() {
  {
    const std::scoped_lock lock(mutex_);
    is_closing_ = true;
    changed_.notify_all();
  }
  watcher_.join();
  if (is_aborted_) return;
  // A shutdown waits for all queued work, without limit. Works end in the order in which they were queued.
  const auto is_idle = [&] { return !last_work_ || last_work_->isCompleted(); };
  if (!comes_true(is_idle, kSecondsForLastWork) || has_failed()) {
    abort();
    return;
  }
  try {
    backend_->shutdown();
  } catch (const std::exception&) {
    abort();
  }
}

GpuGroup::Work GpuGroup::start(const std::function<Work(c10d::Backend&)>& collective) {
  check();
  // The first collective of each kind blocks while NCCL connects the ranks.
  waiter_.set_waiting(Waiting::kOnModel);
  Work work;
  try {
    const std::scoped_lock lock(calls_);
    work = last_work_ = collective(*backend_);
  } catch (const c10::DistError& error) {
    check();
    fail(error.what_without_backtrace());
  }
  waiter_.set_waiting(Waiting::kNo);
  return work;
}

void GpuGroup::check() {
  if (!has_failed()) return;
  waiter_.check();
  std::unique_lock lock(mutex_);
  const std::string error = error_;
  lock.unlock();
  fail(error);
}

void GpuGroup::fail(const std::string& error) {
  // NCCL gives the cause on the last of several lines.
  std::string line = error.substr(0, error.find_last_not_of('\n') + 1);
  std::ranges::replace(line, '\n', ' ');
  waiter_.connection_failed(line);
  throw RankFailure(line);
}

bool GpuGroup::has_failed() {
  {
    const std::scoped_lock lock(mutex_);
    if (is_abandoned_ || !error_.empty()) return true;
  }
  try {
    waiter_.check();
  } catch (const RankFailure&) {
    return true;
  }
  const std::string error = find_error_();
  const std::scoped_lock lock(mutex_);
  if (error_.empty()) error_ = error;
  return !error_.empty();
}

void GpuGroup::watch() {
  while (!has_failed()) {
    std::unique_lock lock(mutex_);
    changed_.wait_for(lock, kBetweenLooks, [&] { return is_closing_ || is_abandoned_; });
    if (is_closing_) return;
  }
  abort();
}

void GpuGroup::abort() {
  const std::scoped_lock no_calls(calls_);
  std::unique_lock lock(mutex_);
  // The other ranks have queued their part in an update too, so it usually ends, and the weights can still be saved.
  has_spoilt_update_ = is_update_done_ && !comes_true(is_update_done_, kSecondsForUpdate);
  is_cut_ = true;
  lock.unlock();
  try {
    backend_->abort();
  } catch (const std::exception& error) {
    const std::string_view text = error.what();
    tell("warning: NCCL could not be aborted: " + std::string(text.substr(0, text.find('\n'))));
  }
  lock.lock();
  is_aborted_ = true;
  changed_.notify_all();
}

void GpuGroup::note_update(std::function<bool()> is_done) {
  const std::scoped_lock lock(mutex_);
  is_update_done_ = std::move(is_done);
  has_spoilt_update_ = has_spoilt_update_ || is_cut_;
}

void GpuGroup::abandon() {
  std::unique_lock lock(mutex_);
  if (std::exchange(is_abandoned_, true)) return;
  changed_.notify_all();
  changed_.wait_for(lock, kLongestAbort, [&] { return is_aborted_; });
}

bool GpuGroup::has_spoilt_update() const {
  const std::scoped_lock lock(mutex_);
  return has_spoilt_update_;
}

}  // namespace core
