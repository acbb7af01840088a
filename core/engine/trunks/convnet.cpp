// A plain stack of 3x3 convolutions, each with BatchNorm and ReLU. All but the first halve the image.
#include "core/engine/nn/layers.hpp"
#include "core/engine/trunks/trunk.hpp"

namespace core {

Trunk make_convnet(const Component& trunk, const Scope& scope, const TrunkInput& input) {
  std::vector<Layer> layers;
  int64_t channels = input.channels;
  for (const Scalar& item : trunk.options["widths"].items) {
    const int64_t width = std::get<int64_t>(item);
    const Scope layer = scope.child("layer" + std::to_string(layers.size() + 1));
    const Scope conv = layer.child("conv");
    const Scope norm = layer.child("bn");
    const Scope relu = layer.child("relu");
    const int64_t stride = layers.empty() ? 1 : 2;
    const Layer whole =
        sequence(layer, {convolution(conv, channels, width, 3, stride), batch_norm_relu(norm, relu, width)});
    layers.push_back(checkpointed_if(trunk.options.flag("checkpointing"), layer, whole));
    channels = width;
  }
  return pooled_trunk(scope, std::move(layers), average_pool(scope.child("pool")), channels);
}

}  // namespace core
