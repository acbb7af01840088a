// The built-in trunks as far as they can be known without LibTorch.
#pragma once

#include <array>

#include "core/base/tensor_view.hpp"
#include "core/config/settings.hpp"

namespace core {

// The shape of each parameter and buffer, under its name in a state_dict.
using Layout = std::map<std::string, Shape>;

struct ResNetDesign {
  std::array<int64_t, 4> blocks;  // in each stage
  int64_t expansion;              // of a block's output over its width: 4 with bottlenecks, else 1
};

ResNetDesign resnet_design(const std::string& name);

// Of a ViT's hidden layers over its width.
constexpr int64_t kMlpRatio = 4;

// `trunk.patch_size`. For `auto` it is the largest divisor of the image's side, up to 16, that leaves six patches to a
// side; or, if all of those are very small, a size that does not divide it.
int64_t patch_size(const Options& vit, int64_t image_size);

// Nothing for a TorchScript trunk, whose tensors only LibTorch can list.
std::optional<Layout> layout_of(const Component& trunk, int64_t channels, int64_t image_size);

}  // namespace core
