#include "core/train/media_log.hpp"

#include <algorithm>
#include <cmath>

#include "core/data/codecs/png.hpp"

namespace core {

MediaItem picture_item(const std::vector<float>& values, int64_t height, int64_t width) {
  std::vector<uint8_t> pixels(values.size());
  std::ranges::transform(values, pixels.begin(), [](float value) {
    return static_cast<uint8_t>(value > 0 ? std::lround(std::min(value, 1.0F) * 255) : 0);
  });
  const int64_t channels = std::ssize(values) / (height * width);
  return {"image",
          encode_png({pixels.data(), {height, width, channels}}),
          {static_cast<double>(height), static_cast<double>(width), static_cast<double>(channels)}};
}

MediaLog::MediaLog(const Plan& plan, bool is_first) {
  for (const Instance& hook : plan.hooks) {
    if (is_first && hook.manifest().needs("host.media")) unread_[hook.name];
  }
}

void MediaLog::add(MediaItem item, std::string name, int64_t step) {
  constexpr size_t kMostUnreadBytes = size_t{256} << 20;
  item.name = std::move(name);
  item.step = step;
  const auto shared = std::make_shared<const MediaItem>(std::move(item));
  for (auto& [logger, unread] : unread_) {
    unread.bytes += unread.items.emplace_back(shared)->size();
    for (; unread.bytes > kMostUnreadBytes; unread.items.pop_front()) unread.bytes -= unread.items.front()->size();
  }
}

MediaLog::Items MediaLog::take(const std::string& logger) {
  const auto found = unread_.find(logger);
  return found != unread_.end() ? std::exchange(found->second, {}).items : Items{};
}

}  // namespace core
