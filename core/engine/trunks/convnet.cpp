// A plain stack of 3x3 convolutions, each with BatchNorm and ReLU. All but the first halve the image.
#include "core/engine/catalog.hpp"
#include "core/engine/layers.hpp"

namespace core {

Trunk make_convnet(const Options& options, const Scope& scope, int64_t channels) {
  std::vector<Layer> layers;
  for (const Scalar& item : options["widths"].items) {
    const int64_t width = std::get<int64_t>(item);
    const Scope layer = scope.child("layer" + std::to_string(layers.size() + 1));
    const Scope conv = layer.child("conv");
    const Scope norm = layer.child("bn");
    const Scope relu = layer.child("relu");
    const int64_t stride = layers.empty() ? 1 : 2;
    layers.push_back(
        sequence(layer, {convolution(conv, channels, width, 3, stride), batch_norm_relu(norm, relu, width)}));
    channels = width;
  }
  layers.push_back(average_pool(scope.child("pool")));
  return {sequence(scope, std::move(layers)), channels};
}

}  // namespace core
