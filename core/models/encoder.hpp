// A trunk alone, for `eval` and `embed`. Like Engine, it is implemented on LibTorch in core/engine.
#pragma once

#include "core/models/weights.hpp"
#include "core/task/engine.hpp"

namespace core {

struct EncoderSpec {
  int64_t channels;
  int64_t image_size;
  int threads;
  int local_rank = 0;  // which of this machine's GPUs to use
};

// kNN compares so many training and test images at a time, and asks its Abandon before each such block.
constexpr int64_t kKnnBankRows = 8192;
constexpr int64_t kKnnQueryRows = 1024;

constexpr int64_t knn_blocks(int64_t train, int64_t test) {
  return ((train + kKnnBankRows - 1) / kKnnBankRows) * ((test + kKnnQueryRows - 1) / kKnnQueryRows);
}

// Each function is as Engine's of that name.
class Encoder {
 public:
  virtual ~Encoder() = default;

  virtual int64_t feature_size() const = 0;
  virtual void embed(const TensorView& images, float* features) = 0;
  virtual std::optional<Neighbours> knn(const LabelledFeatures& train, const LabelledFeatures& test, int64_t k,
                                        double temperature, const Abandon& abandon) = 0;
  virtual std::optional<double> linear_probe(const LabelledFeatures& train, const LabelledFeatures& test,
                                             int64_t iterations, double weight_decay, const Abandon& abandon) = 0;
};

// Without weights, the trunk is the one that a run with these settings starts from.
using MakeEncoder = std::unique_ptr<Encoder> (*)(const Settings&, const EncoderSpec&, const std::optional<Weights>&);

}  // namespace core

extern "C" __attribute__((visibility("default"))) const core::MakeEncoder sslrun_make_encoder;
