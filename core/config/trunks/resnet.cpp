#include "core/config/trunks/resnet.hpp"

#include <fmt/format.h>

#include "core/config/trunks/shared.hpp"

namespace core {
namespace {

Layout resnet_layout(const Component& trunk, int64_t channels, int64_t /*image_size*/) {
  const auto [blocks, expansion] = resnet_design(trunk.name);
  int64_t width = trunk.options.integer("width");
  Layout layout;
  add_conv_and_norm(layout, "conv1", "bn1", channels, width, trunk.options.flag("small_stem") ? 3 : 7);
  for (size_t stage = 0; stage < blocks.size(); ++stage, width *= 2) {
    for (int64_t block = 0; block < blocks.at(stage); ++block) {
      const std::string stem = fmt::format("layer{}.{}.", stage + 1, block);
      if (int64_t inputs = channels; inputs != width * expansion)
        add_conv_and_norm(layout, stem + "downsample.0", stem + "downsample.1", inputs, width * expansion, 1);
      add_conv_and_norm(layout, stem + "conv1", stem + "bn1", channels, width, expansion == 1 ? 3 : 1);
      add_conv_and_norm(layout, stem + "conv2", stem + "bn2", channels, width, 3);
      if (expansion != 1) add_conv_and_norm(layout, stem + "conv3", stem + "bn3", channels, width * expansion, 1);
    }
  }
  return layout;
}

Names resnet_in_torchvision(const Node& config, const Layout& exported) {
  if (config["width"].text != "64") return {};
  Names lines = {"import safetensors.torch, torch, torchvision",
                 fmt::format("model = torchvision.models.{}()", config["name"].text), "model.fc = torch.nn.Identity()"};
  const Shape& stem = exported.at("conv1.weight");
  const bool is_small = stem[2] == 3;
  if (is_small || stem[1] != 3) {
    lines.push_back(fmt::format("model.conv1 = torch.nn.Conv2d({}, 64, {}, stride={}, padding={}, bias=False)", stem[1],
                                stem[2], is_small ? 1 : 2, stem[2] / 2));
  }
  if (is_small) lines.emplace_back("model.maxpool = torch.nn.Identity()");
  return lines;
}

TrunkSpec resnet_spec(int depth) {
  TrunkSpec spec;
  spec.name = fmt::format("resnet{}", depth);
  spec.about = "torchvision's ResNets, without the classifier.";
  spec.keys = {fixed(flag("small_stem", false),
                     "A 3x3 first convolution with stride 1 and no max-pool, for images as small as CIFAR's."),
               fixed(count("width", "64", 1, 512), "The channels of the first stage. Each later stage doubles them."),
               fixed(flag("zero_init_residual", false), "Starts the weight of each block's last BatchNorm at 0."),
               checkpointing_key()};
  spec.layout = resnet_layout;
  spec.python = resnet_in_torchvision;
  return spec;
}

}  // namespace

ResNetDesign resnet_design(const std::string& name) {
  if (name == "resnet18") return {{2, 2, 2, 2}, 1};
  if (name == "resnet101") return {{3, 4, 23, 3}, 4};
  if (name == "resnet152") return {{3, 8, 36, 3}, 4};
  return {{3, 4, 6, 3}, name == "resnet50" ? 4 : 1};
}

std::vector<TrunkSpec> resnet_specs() {
  return {resnet_spec(18), resnet_spec(34), resnet_spec(50), resnet_spec(101), resnet_spec(152)};
}

}  // namespace core
