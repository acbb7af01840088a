#include "core/data/codecs/percentiles.hpp"

#include <algorithm>
#include <bit>
#include <cmath>
#include <numeric>

#include "core/data/codecs/pixel_edits.hpp"

namespace core {
namespace {

constexpr int kBucketBits = 13;

// The buckets rise with the values.
uint32_t bucket_of(float value) {
  const auto bits = std::bit_cast<uint32_t>(value);
  return ((bits >> 31) != 0 ? ~bits : bits | 0x8000'0000U) >> (32 - kBucketBits);
}

template <class Visit>
void for_each_measurement(const Measurements& values, const Visit& visit) {
  const float mark = nearest_float(values.mark.value_or(NAN));
  const ImageShape shape = values.image.shape;
  const int64_t marked_channels = values.marked.shape.channels;
  with_type_of(shape.depth, [&]<class T>(T) {
    for (int64_t channel = values.first_channel; channel < values.first_channel + values.channels; ++channel) {
      const T* const pixels = static_cast<const T*>(values.image.pixels) + channel;
      const T* const marked = static_cast<const T*>(values.marked.pixels) + channel;
      for (int64_t i = 0; i < shape.height * shape.width; ++i) {
        const auto stored = static_cast<float>(marked[i * marked_channels]);
        if (stored != mark && std::abs(stored) < kLeastUnusable) visit(static_cast<float>(pixels[i * shape.channels]));
      }
    }
  });
}

// The search for the value at one place in the sorted order, among the buckets that hold its two neighbours.
class RankSearch {
 public:
  // `ends` has how many values lie in each bucket or below it.
  RankSearch(const std::vector<uint32_t>& ends, double percentile)
      : place_(percentile / 100 * (ends.back() - 1)),
        first_(static_cast<uint32_t>(std::ranges::upper_bound(ends, std::floor(place_)) - ends.begin())),
        last_(static_cast<uint32_t>(std::ranges::upper_bound(ends, std::ceil(place_)) - ends.begin())) {
    if (first_ > 0) place_ -= ends[first_ - 1];
  }

  void offer(float value, uint32_t bucket) {
    if (bucket - first_ <= last_ - first_) near_.push_back(value);
  }

  double finish() {
    const auto below = near_.begin() + static_cast<int64_t>(place_);
    std::nth_element(near_.begin(), below, near_.end());
    const double share = place_ - std::floor(place_);
    return share == 0 ? *below : std::lerp(double{*below}, double{*std::min_element(below + 1, near_.end())}, share);
  }

 private:
  double place_;
  uint32_t first_;
  uint32_t last_;
  std::vector<float> near_;
};

}  // namespace

// Counting first leaves only a few values to be copied and put in order.
ValueRange values_at(const Measurements& values, const ValueRange& percentiles) {
  std::vector<uint32_t> ends(size_t{1} << kBucketBits);
  for_each_measurement(values, [&](float value) { ++ends[bucket_of(value)]; });
  std::partial_sum(ends.begin(), ends.end(), ends.begin());
  if (ends.back() == 0) return {0, 0};
  RankSearch low(ends, percentiles.low);
  RankSearch high(ends, percentiles.high);
  for_each_measurement(values, [&](float value) {
    low.offer(value, bucket_of(value));
    high.offer(value, bucket_of(value));
  });
  return {low.finish(), high.finish()};
}

}  // namespace core
