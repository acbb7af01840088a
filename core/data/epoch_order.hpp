// Which images each step of training takes. That depends on the seed alone, and not on where the images lie.
#pragma once

#include <span>

#include "core/data/dataset.hpp"

namespace core {

struct OrderSpec {
  uint64_t seed;
  int64_t images;  // the first so many of the data set
  int64_t batch_size;
  std::optional<int64_t> shuffle_buffer;  // the shards are shuffled, and then each stretch of so many images
  std::span<const float> weights;         // as a LoaderSpec's; they must outlast the order
};

class EpochOrder {
 public:
  struct Step {
    uint64_t epoch;                   // from 1
    int64_t start;                    // of the batch, in the epoch's order
    std::span<const int32_t> images;  // they last until the next call
  };

  EpochOrder(const Dataset& data, const OrderSpec& spec) : data_(data), spec_(spec) {}

  // From 0.
  Step at(int64_t step);

 private:
  void shuffle(uint64_t epoch);

  const Dataset& data_;
  OrderSpec spec_;
  std::vector<int32_t> order_;
  uint64_t epoch_ = 0;
};

}  // namespace core
