#include "core/config/trunks/shared.hpp"

namespace core {
namespace {

Layout convnet_layout(const Component& trunk, int64_t channels, int64_t /*image_size*/) {
  Layout layout;
  int layer = 0;
  for (const Scalar& width : trunk.options["widths"].items) {
    const std::string stem = "layer" + std::to_string(++layer) + ".";
    add_conv_and_norm(layout, stem + "conv", stem + "bn", channels, std::get<int64_t>(width), 3);
  }
  return layout;
}

}  // namespace

std::vector<TrunkSpec> convnet_specs() {
  TrunkSpec spec;
  spec.name = "convnet";
  spec.about = "Four 3x3 convolutions, each with BatchNorm and ReLU, and then a global average pool.";
  Key widths = count("widths", "32, 64, 128, 256", 1, 4096);
  widths.is_list = true;
  widths.length = 4;
  spec.keys = {fixed(widths, "The output channels of each convolution. The last is the number of features."),
               checkpointing_key()};
  spec.layout = convnet_layout;
  return {spec};
}

}  // namespace core
