// Copies a run to a bucket on a thread of its own. What fails is a warning.
#pragma once

#include <condition_variable>
#include <thread>

#include "core/upload/run_copier.hpp"

namespace core {

class Uploader {
 public:
  explicit Uploader(std::string url);
  Uploader(const Uploader&) = delete;
  Uploader& operator=(const Uploader&) = delete;

  // Abandons the copy that is under way.
  ~Uploader();

  // Takes the place of an order that has not been begun. After an outage it is tried until it is done or replaced.
  void submit(CopyOrder order);

  // Whether the last order has been carried out, after at most so long.
  bool wait(double seconds);

 private:
  enum class Result : uint8_t { kCopied, kOutage, kRefused };

  void work();
  Result try_to_copy(std::optional<RunCopier>& copier, const CopyOrder& order);

  const std::string url_;
  std::mutex mutex_;
  std::condition_variable changed_;
  std::optional<CopyOrder> waiting_;
  bool is_busy_ = false;
  Result last_ = Result::kCopied;
  std::string last_warning_;  // the worker's own
  std::atomic<bool> is_closing_ = false;
  std::jthread worker_;  // last, so that it ends first
};

}  // namespace core
