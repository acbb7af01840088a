// The gradients of parameters that every rank holds whole. They lie in one flat tensor, cut into a few buckets, each of
// which is summed over the ranks as soon as it is complete, while the backward pass goes on.
#pragma once

#include "core/engine/base/registry.hpp"
#include "core/engine/parallel/collectives.hpp"
#include "core/engine/parallel/gradient_sums.hpp"

namespace core {

class GradientBuckets {
 public:
  GradientBuckets(const Registry& registry, Collectives& collectives);

  // The weight's part of its bucket; undefined for one that has none.
  const Tensor& gradient(size_t weight) const { return gradients_[weight]; }

  // Zeroes all. `trained` has an entry per weight, and a bucket with none that is trained is not sent.
  void begin(const std::vector<bool>& trained);

  // Each use of a weight in a forward pass is to bring one gradient. Only in the step's last pass can it complete a
  // bucket.
  void begin_pass(bool is_last);
  void expect(Weight weight) { ++buckets_[bucket_of_[weight.id]].expected; }
  void add(Weight weight, const Tensor& gradient);

  // After a backward pass. The second is for one whose work was never done.
  void end_pass() { sums_.flush(); }
  void forget_pass() { sums_.forget(); }

  // Sends the rest, and waits for all.
  void finish();

 private:
  struct Bucket {
    std::vector<size_t> weights{};
    Tensor values{};
    int64_t expected = 0;
    bool is_trained = false;
  };

  void send_next();

  Collectives& collectives_;
  std::vector<Bucket> buckets_;  // the model's last parameters first; every rank sends them in this order
  std::vector<size_t> bucket_of_;
  Tensor values_;  // of all buckets
  Tensors gradients_;
  GradientSums sums_;
  bool sends_early_ = false;
  size_t sent_ = 0;
  std::vector<std::function<void()>> waits_;
};

}  // namespace core
