#include "core/upload/uploader.hpp"

#include <fmt/format.h>

namespace core {
namespace {

// Past this the file that is under way is begun again.
constexpr double kSecondsToRetryRequest = 120;
constexpr std::chrono::seconds kPauseAfterOutage(2);

}  // namespace

Uploader::Uploader(std::string url) : url_(std::move(url)), worker_([this] { work(); }) {}

Uploader::~Uploader() {
  const std::scoped_lock lock(mutex_);
  is_closing_ = true;
  changed_.notify_all();
}

void Uploader::submit(CopyOrder order) {
  const std::scoped_lock lock(mutex_);
  waiting_ = std::move(order);
  changed_.notify_all();
}

bool Uploader::wait(double seconds) {
  std::unique_lock lock(mutex_);
  return changed_.wait_for(lock, std::chrono::duration<double>(seconds), [&] { return !waiting_ && !is_busy_; }) &&
         last_ == Result::kCopied;
}

void Uploader::work() {
  const CancelRequests cancel(is_closing_);
  std::optional<RunCopier> copier;
  std::unique_lock lock(mutex_);
  while (true) {
    changed_.wait(lock, [&] { return waiting_ || is_closing_; });
    if (is_closing_ || !waiting_) return;
    CopyOrder order = std::move(*waiting_);
    waiting_.reset();
    is_busy_ = true;
    lock.unlock();
    const Result result = try_to_copy(copier, order);
    lock.lock();
    last_ = result;
    is_busy_ = false;
    if (result == Result::kOutage && !waiting_) waiting_ = std::move(order);
    changed_.notify_all();
    if (result == Result::kOutage) changed_.wait_for(lock, kPauseAfterOutage, [&] { return is_closing_.load(); });
  }
}

Uploader::Result Uploader::try_to_copy(std::optional<RunCopier>& copier, const CopyOrder& order) {
  const auto failed = [&](Result result, const std::string& cause, const std::string& fix) {
    // Each checkpoint would give the same cause again, under its own name.
    const std::string kind = result == Result::kOutage ? "outage" : fix + cause.substr(cause.rfind(' ') + 1);
    if (!is_closing_ && std::exchange(last_warning_, kind) != kind)
      tell(fmt::format("warning: the run is not copied to {} for now: {}{}{}", url_, cause, fix.empty() ? "" : "; ",
                       fix));
    return result;
  };
  try {
    if (!copier) copier.emplace(url_, kSecondsToRetryRequest);
    copier->copy(order, [&] {
      const std::scoped_lock lock(mutex_);
      return waiting_ || is_closing_;
    });
  } catch (const Outage& error) {
    return failed(Result::kOutage, error.what(), error.fix);
  } catch (const StoreError& error) {
    return failed(Result::kRefused, error.what(), error.fix);
  } catch (const std::exception& error) {
    return failed(Result::kRefused, error.what(), "");
  }
  if (!std::exchange(last_warning_, "").empty()) tell("the run is copied to " + url_ + " again");
  return Result::kCopied;
}

}  // namespace core
