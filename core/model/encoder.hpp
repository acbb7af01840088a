// A trunk that gives features and scores them: alone for `eval` and `embed`, or as part of an Engine. core/engine
// implements it on LibTorch.
#pragma once

#include <functional>
#include <memory>
#include <optional>
#include <span>

#include "core/base/tensor_view.hpp"
#include "core/config/settings.hpp"

namespace core {

struct Weights;

struct EncoderSpec {
  int64_t channels;
  int64_t image_size;
  int threads;
  int local_rank = 0;  // which of this machine's GPUs to use
};

// kNN compares so many training and test images at a time, and asks its ShouldCancel before each such block.
constexpr int64_t kKnnBankRows = 8192;
constexpr int64_t kKnnQueryRows = 1024;

constexpr int64_t knn_blocks(int64_t train, int64_t test) {
  return ((train + kKnnBankRows - 1) / kKnnBankRows) * ((test + kKnnQueryRows - 1) / kKnnQueryRows);
}

struct LabelledFeatures {
  TensorView features;  // [images, features], row-major
  std::span<const int64_t> labels;
};

struct Neighbours {
  double top1;
  std::vector<int64_t> nearest;  // [test images, k]: rows of the training features, the nearest first
  std::vector<double> hits{};    // for each test image, 1 or 0
};

// A ViT's patch tokens, or a convolutional trunk's last map. It has no rows for a trunk that has neither.
struct PatchFeatures {
  int64_t rows = 0;
  int64_t columns = 0;
  std::vector<float> features{};   // as `embed` gives them
  std::vector<float> values{};     // [images, rows, columns, features]
  std::vector<float> attention{};  // [images, rows, columns]: the class token's in a ViT's last block, over all heads
};

// Asked now and then during long work. If it says true, the work gives nothing.
using ShouldCancel = std::function<bool()>;

// None of this changes any state.
class Encoder {
 public:
  virtual ~Encoder() = default;

  virtual int64_t feature_size() const = 0;

  // `images` is laid out as a view is. `features` has room for [images, feature_size].
  virtual void embed(const TensorView& images, float* features) = 0;

  virtual PatchFeatures embed_patches(const TensorView& images, bool with_attention) = 0;

  // Of a finite matrix, the largest first.
  virtual std::vector<float> singular_values(const TensorView& rows) = 0;

  // [rows, count]: where each row of a finite matrix lies along its first principal components. Those that the matrix
  // is too small for are zeros.
  virtual std::vector<float> principal_components(const TensorView& rows, int64_t count) = 0;

  // Scores are shares, from 0 to 1. They are NaN if the features are not finite. k is at most the training images.
  virtual std::optional<Neighbours> knn(const LabelledFeatures& train, const LabelledFeatures& test, int64_t k,
                                        double temperature, const ShouldCancel& should_cancel) = 0;
  virtual std::optional<double> linear_probe(const LabelledFeatures& train, const LabelledFeatures& test,
                                             int64_t iterations, double weight_decay, const ShouldCancel& should_cancel,
                                             std::vector<double>* hits = nullptr) = 0;
};

// Without weights, the trunk is the one that a run with these settings starts from.
using MakeEncoder = std::unique_ptr<Encoder> (*)(const Settings&, const EncoderSpec&, const std::optional<Weights>&);

}  // namespace core

extern "C" __attribute__((visibility("default"))) const core::MakeEncoder sslrun_make_encoder;
