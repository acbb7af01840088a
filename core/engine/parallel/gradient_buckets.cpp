#include "core/engine/parallel/gradient_buckets.hpp"

#include <algorithm>

namespace core {
namespace {

// The first is small, so that sending starts early.
constexpr int64_t kFirstElements = 256 << 10;
constexpr int64_t kLaterElements = 6 << 20;

// Vector units and fused GPU kernels want aligned tensors.
int64_t padded(int64_t elements) { return (elements + 15) / 16 * 16; }

}  // namespace

GradientBuckets::GradientBuckets(const Registry& registry, Collectives& collectives)
    : collectives_(collectives), bucket_of_(registry.weights().size()), gradients_(bucket_of_.size()) {
  const std::vector<StoredWeight>& weights = registry.weights();
  std::vector<int64_t> lengths;
  for (size_t id = weights.size(); id-- > 0;) {
    if (weights[id].is_sharded() || !weights[id].is_parameter) continue;
    if (lengths.empty() || lengths.back() >= (lengths.size() == 1 ? kFirstElements : kLaterElements)) {
      lengths.push_back(0);
      buckets_.emplace_back();
    }
    bucket_of_[id] = buckets_.size() - 1;
    buckets_.back().weights.push_back(id);
    lengths.back() += padded(weights[id].tensor.numel());
  }
  for (size_t i = 0; i < buckets_.size(); ++i) {
    Bucket& bucket = buckets_[i];
    bucket.values = weights[bucket.weights[0]].tensor.new_empty({lengths[i]});
    int64_t first = 0;
    for (const size_t id : bucket.weights) {
      const Tensor& weight = weights[id].tensor;
      gradients_[id] = bucket.values.narrow(0, first, weight.numel()).view_as(weight);
      first += padded(weight.numel());
    }
  }
}

void GradientBuckets::begin(const std::vector<bool>& trained) {
  sent_ = 0;
  waits_.clear();
  for (Bucket& bucket : buckets_) {
    bucket.values.zero_();
    bucket.is_trained = std::ranges::any_of(bucket.weights, [&](size_t id) { return trained[id]; });
  }
}

void GradientBuckets::begin_pass(bool is_last) {
  is_last_pass_ = is_last;
  for (Bucket& bucket : buckets_) bucket.expected = 0;
}

void GradientBuckets::add(Weight weight, const Tensor& gradient) {
  if (bucket_of_[weight.id] < sent_) throw std::logic_error("a gradient came after its bucket was sent");
  gradients_[weight.id].add_(gradient);
  --buckets_[bucket_of_[weight.id]].expected;
  while (is_last_pass_ && sent_ < buckets_.size() && buckets_[sent_].expected == 0) send_next();
}

void GradientBuckets::send_next() {
  const Bucket& bucket = buckets_[sent_++];
  if (bucket.is_trained) waits_.push_back(collectives_.all_reduce_async(bucket.values));
}

void GradientBuckets::finish() {
  while (sent_ < buckets_.size()) send_next();
  for (const auto& wait : std::exchange(waits_, {})) wait();
}

}  // namespace core
