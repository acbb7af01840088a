// torchvision's ResNets, without the classifier.
#include "core/config/trunks/resnet.hpp"
#include "core/engine/base/tensor.hpp"
#include "core/engine/nn/layers.hpp"
#include "core/engine/trunks/trunk.hpp"

namespace core {
namespace {

struct Filter {
  int64_t outputs;
  int64_t kernel;
  int64_t stride;
};

// conv1, bn1 and relu1, or the same with another suffix.
void add_rectified(std::vector<Layer>& layers, const Scope& scope, const std::string& suffix, int64_t inputs,
                   const Filter& filter) {
  layers.push_back(
      convolution(scope.child("conv" + suffix), inputs, filter.outputs, filter.kernel, filter.stride, Init::kFanOut));
  const Scope norm = scope.child("bn" + suffix);
  layers.push_back(batch_norm_relu(norm, scope.child("relu" + suffix), filter.outputs));
}

class ResidualBlock : public Module {
 public:
  ResidualBlock(const Scope& scope, int64_t inputs, const std::vector<Filter>& filters, int64_t stride, Gain last_gain)
      : Module(scope) {
    int64_t channels = inputs;
    for (size_t i = 0; i + 1 < filters.size(); ++i)
      add_rectified(branch_, scope, std::to_string(i + 1), std::exchange(channels, filters[i].outputs), filters[i]);
    const std::string last = std::to_string(filters.size());
    const int64_t outputs = filters.back().outputs;
    branch_.push_back(
        convolution(scope.child("conv" + last), channels, outputs, filters.back().kernel, 1, Init::kFanOut));
    const Scope norm = scope.child("bn" + last);
    end_ = batch_norm_sum_relu(norm, scope.child("relu" + last), outputs, last_gain);
    if (inputs == outputs) return;
    const Scope shortcut = scope.child("downsample");
    shortcut_ = sequence(shortcut, {convolution(shortcut.child("0"), inputs, outputs, 1, stride, Init::kFanOut),
                                    batch_norm(shortcut.child("1"), outputs)});
  }

 private:
  Tensor forward(const Tensor& input, Pass& pass) const override {
    const Tensor same = pass.companion.take(input);
    const Tensor& start = same.defined() ? same : input;
    Tensor result = input;
    for (const Layer& layer : branch_) result = (*layer)(result, pass);
    return end_(result, shortcut_ ? (*shortcut_)(start, pass) : start, pass);
  }

  std::vector<Layer> branch_;
  ResidualJoin end_;
  Layer shortcut_;  // null where the input has the result's shape
};

}  // namespace

Trunk make_resnet(const Component& trunk, const Scope& scope, const TrunkInput& input) {
  const Options& options = trunk.options;
  const auto [counts, expansion] = resnet_design(trunk.name);
  const Gain last_gain = options.flag("zero_init_residual") ? Gain::kZero : Gain::kOne;
  int64_t width = options.integer("width");
  int64_t channels = width;
  std::vector<Layer> layers;
  add_rectified(layers, scope, "1", input.channels,
                options.flag("small_stem") ? Filter{width, 3, 1} : Filter{width, 7, 2});
  if (!options.flag("small_stem")) layers.push_back(max_pool(scope.child("maxpool")));
  for (size_t index = 0; index < counts.size(); ++index, width *= 2) {
    const Scope stage = scope.child("layer" + std::to_string(index + 1));
    std::vector<Layer> blocks;
    while (std::ssize(blocks) < counts.at(index)) {
      const int64_t stride = index > 0 && blocks.empty() ? 2 : 1;
      const std::vector<Filter> basic = {{width, 3, stride}, {width, 3, 1}};
      const std::vector<Filter> bottleneck = {{width, 1, 1}, {width, 3, stride}, {width * expansion, 1, 1}};
      const Scope block_scope = stage.child(std::to_string(blocks.size()));
      const Layer block = std::make_shared<ResidualBlock>(block_scope, channels, expansion == 1 ? basic : bottleneck,
                                                          stride, last_gain);
      blocks.push_back(checkpointed_if(options.flag("checkpointing"), block_scope, block));
      channels = width * expansion;
    }
    layers.push_back(sequence(stage, std::move(blocks)));
  }
  return pooled_trunk(scope, std::move(layers), average_pool(scope.child("avgpool")), channels);
}

}  // namespace core
