// Foresees which block of weights a pass will ask for next, from the order in which earlier passes asked. It depends on
// nothing but the requests, so all ranks foresee the same.
#pragma once

#include <algorithm>
#include <optional>
#include <utility>
#include <vector>

namespace core {

enum class Direction { kForward, kBackward };

class BlockOrder {
 public:
  struct Request {
    size_t block;
    Direction direction;

    bool operator==(const Request&) const = default;
  };

  bool repeats_last(Request request) const { return !present_.empty() && present_.back() == request; }

  // Gives what came next in the latest pass that began as this one has.
  std::optional<Request> note(Request request) {
    const size_t position = present_.size();
    present_.push_back(request);
    std::erase_if(alike_, [&](size_t i) { return position >= earlier_[i].size() || earlier_[i][position] != request; });
    if (alike_.empty() || earlier_[alike_.front()].size() == present_.size()) return std::nullopt;
    return earlier_[alike_.front()][position + 1];
  }

  void end_pass() {
    if (present_.empty()) return;
    std::erase(earlier_, present_);
    earlier_.insert(earlier_.begin(), std::exchange(present_, {}));
    if (earlier_.size() > kMostKept) earlier_.pop_back();
    alike_.clear();
    for (size_t i = 0; i < earlier_.size(); ++i) alike_.push_back(i);
  }

 private:
  // A step's first micro-batch, its others, and inference with the student and with the teacher.
  static constexpr size_t kMostKept = 4;

  std::vector<Request> present_;
  std::vector<std::vector<Request>> earlier_;  // all different, the latest first
  std::vector<size_t> alike_;                  // those of them that begin as the present one
};

}  // namespace core
