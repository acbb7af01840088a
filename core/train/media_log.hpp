// Images, histograms and text on their way to the hooks that log them.
#pragma once

#include <deque>

#include "core/startup/plan.hpp"

namespace core {

struct MediaItem {
  const char* kind;
  std::string bytes{};
  std::vector<double> numbers{};
  std::string name{};
  int64_t step = 0;

  size_t size() const { return sizeof *this + bytes.size() + (numbers.size() * sizeof(double)) + name.size(); }
};

// `values` are [height, width, 1 or 3], with white at 1.
MediaItem picture_item(const std::vector<float>& values, int64_t height, int64_t width);

class MediaLog {
 public:
  using Items = std::deque<std::shared_ptr<const MediaItem>>;

  // The loggers are those of the first rank.
  MediaLog(const Plan& plan, bool is_first);

  bool has_loggers() const { return !unread_.empty(); }

  // The oldest are dropped once a logger has 256 MiB waiting.
  void add(MediaItem item, std::string name, int64_t step);

  // What that hook has not yet asked for.
  Items take(const std::string& logger);

 private:
  struct Unread {
    Items items;
    size_t bytes = 0;
  };

  std::map<std::string, Unread> unread_;
};

}  // namespace core
