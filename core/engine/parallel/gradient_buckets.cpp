#include "core/engine/parallel/gradient_buckets.hpp"

#include <ATen/ops/empty.h>

#include <algorithm>
#include <numeric>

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
  values_ = at::empty({std::reduce(lengths.begin(), lengths.end())}, at::dtype(at::kFloat).device(registry.device()));
  int64_t start = 0;
  for (size_t i = 0; i < buckets_.size(); start += lengths[i++]) {
    Bucket& bucket = buckets_[i];
    bucket.values = values_.narrow(0, start, lengths[i]);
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
  sums_.forget();
  values_.zero_();
  for (Bucket& bucket : buckets_)
    bucket.is_trained = std::ranges::any_of(bucket.weights, [&](size_t id) { return trained[id]; });
}

void GradientBuckets::begin_pass(bool is_last) {
  sends_early_ = is_last && collectives_.size > 1;
  for (Bucket& bucket : buckets_) bucket.expected = 0;
}

void GradientBuckets::add(Weight weight, const Tensor& gradient) {
  if (bucket_of_[weight.id] < sent_) throw std::logic_error("a gradient came after its bucket was sent");
  sums_.add(gradients_[weight.id], gradient);
  --buckets_[bucket_of_[weight.id]].expected;
  while (sends_early_ && sent_ < buckets_.size() && buckets_[sent_].expected == 0) send_next();
}

void GradientBuckets::send_next() {
  sums_.flush();
  const Bucket& bucket = buckets_[sent_++];
  if (bucket.is_trained) waits_.push_back(collectives_.all_reduce_async(bucket.values));
}

void GradientBuckets::finish() {
  while (sent_ < buckets_.size()) send_next();
  for (const auto& wait : std::exchange(waits_, {})) wait();
}

}  // namespace core
