#include "core/models/architecture.hpp"

#include <fmt/format.h>

#include <algorithm>

#include "core/config/components.hpp"

namespace core {
namespace {

class Lister {
 public:
  Layout convnet(const Options& options, int64_t channels) {
    int layer = 0;
    for (const Scalar& item : options["widths"].items) {
      const std::string stem = fmt::format("layer{}.", ++layer);
      add_normed(stem + "conv", stem + "bn", channels, std::get<int64_t>(item), 3);
    }
    return std::move(layout_);
  }

  Layout resnet(const Component& trunk, int64_t channels) {
    const auto [blocks, expansion] = resnet_design(trunk.name);
    int64_t width = trunk.options.integer("width");
    add_normed("conv1", "bn1", channels, width, trunk.options.flag("small_stem") ? 3 : 7);
    for (size_t stage = 0; stage < blocks.size(); ++stage, width *= 2) {
      for (int64_t block = 0; block < blocks.at(stage); ++block) {
        const std::string stem = fmt::format("layer{}.{}.", stage + 1, block);
        if (int64_t inputs = channels; inputs != width * expansion)
          add_normed(stem + "downsample.0", stem + "downsample.1", inputs, width * expansion, 1);
        add_normed(stem + "conv1", stem + "bn1", channels, width, expansion == 1 ? 3 : 1);
        add_normed(stem + "conv2", stem + "bn2", channels, width, 3);
        if (expansion != 1) add_normed(stem + "conv3", stem + "bn3", channels, width * expansion, 1);
      }
    }
    return std::move(layout_);
  }

  Layout vit(const Options& options, int64_t channels, int64_t image_size) {
    const int64_t width = options.integer("width");
    const int64_t patch = patch_size(options, image_size);
    const int64_t side = image_size / patch;
    layout_["cls_token"] = {1, 1, width};
    layout_["pos_embed"] = {1, 1 + (side * side), width};
    add_biased("patch_embed.proj", {width, channels, patch, patch});
    for (int64_t block = 0; block < options.integer("depth"); ++block) {
      const std::string stem = fmt::format("blocks.{}.", block);
      add_biased(stem + "norm1", {width});
      add_biased(stem + "attn.qkv", {3 * width, width});
      add_biased(stem + "attn.proj", {width, width});
      add_biased(stem + "norm2", {width});
      add_biased(stem + "mlp.fc1", {kMlpRatio * width, width});
      add_biased(stem + "mlp.fc2", {width, kMlpRatio * width});
    }
    add_biased("norm", {width});
    return std::move(layout_);
  }

 private:
  void add_biased(const std::string& module, const Shape& weight) {
    layout_[module + ".weight"] = weight;
    layout_[module + ".bias"] = {weight.front()};
  }

  // A convolution and its BatchNorm, which leave `channels` at `outputs`.
  void add_normed(const std::string& conv, const std::string& norm, int64_t& channels, int64_t outputs,
                  int64_t kernel) {
    layout_[conv + ".weight"] = {outputs, std::exchange(channels, outputs), kernel, kernel};
    add_biased(norm, {outputs});
    layout_[norm + ".running_mean"] = layout_[norm + ".running_var"] = {outputs};
    layout_[norm + ".num_batches_tracked"] = {};
  }

  Layout layout_;
};

}  // namespace

ResNetDesign resnet_design(const std::string& name) {
  if (name == "resnet18") return {{2, 2, 2, 2}, 1};
  return {{3, 4, 6, 3}, name == "resnet50" ? 4 : 1};
}

int64_t patch_size(const Options& vit, int64_t image_size) {
  if (const std::optional<int64_t> given = vit.integer_if_given("patch_size")) return *given;
  const int64_t most = std::clamp<int64_t>(image_size / 6, 1, 16);
  for (int64_t patch = most; 2 * patch > most; --patch) {
    if (image_size % patch == 0) return patch;
  }
  return most;
}

std::optional<Layout> layout_of(const Component& trunk, int64_t channels, int64_t image_size) {
  if (trunk.name == "convnet") return Lister().convnet(trunk.options, channels);
  if (trunk.name.starts_with("resnet")) return Lister().resnet(trunk, channels);
  if (is_vit(trunk.name)) return Lister().vit(trunk.options, channels, image_size);
  return std::nullopt;
}

}  // namespace core
