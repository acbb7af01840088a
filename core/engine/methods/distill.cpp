// Distillation: through linear heads, the student's features of a view and of its patches must match a frozen
// teacher's.
#include <ATen/core/grad_mode.h>
#include <ATen/ops/_upsample_bilinear2d_aa.h>

#include "core/engine/methods/networks.hpp"
#include "core/engine/nn/layers.hpp"
#include "core/engine/nn/positions.hpp"

namespace core {
namespace {

// Takes a view from the student's normalisation to the teacher's. Both are [channels, 1, 1].
struct Renormalization {
  Tensor gains;
  Tensor offsets;
};

Renormalization renormalization(const View& view, const Options& teacher, int64_t channels, at::Device device) {
  const Component* normalize = view.normalization();
  const auto value = [](const Options* options, const char* key, size_t channel, double otherwise) {
    if (options == nullptr || !options->has(key)) return otherwise;
    const std::vector<double> values = options->numbers(key);
    return values[channel % values.size()];
  };
  std::vector<float> gains;
  std::vector<float> offsets;
  for (size_t channel = 0; std::cmp_less(channel, channels); ++channel) {
    const double mean = value(normalize != nullptr ? &normalize->options : nullptr, "mean", channel, 0);
    const double spread = value(normalize != nullptr ? &normalize->options : nullptr, "std", channel, 1);
    const double wanted = value(&teacher, "std", channel, spread);
    gains.push_back(static_cast<float>(spread / wanted));
    offsets.push_back(static_cast<float>((mean - value(&teacher, "mean", channel, mean)) / wanted));
  }
  return {tensor_from<float>(gains, {channels, 1, 1}, device), tensor_from<float>(offsets, {channels, 1, 1}, device)};
}

class Distill : public Method {
 public:
  Distill(const Options& options, const Scope& head, const Trunk& trunk, const Task& task)
      : student_(trunk),
        teacher_(task.build_frozen_teacher(head.registry.add_module("frozen_teacher"))),
        head_(linear(head, trunk.features, teacher_.features, Bias::kYes)) {
    const Scope patch_head = head.registry.add_module("patch_head");
    if (student_.dense && teacher_.dense && options.number("patch_weight") > 0)
      patch_head_ = linear(patch_head, trunk.features, teacher_.features, Bias::kYes);
    if (!patch_head_ && options.number("patch_weight") > 0) {
      throw Refusal(Problem{std::string("method.patch_weight needs the features of patches, and the ") +
                                (student_.dense ? "teacher" : "trunk") + " has none",
                            "set method.patch_weight to 0"});
    }
    const Options& keys = task.settings.teacher.value().options;
    teachers_size_ = keys.integer_if_given("image_size");
    for (const View& view : task.settings.views)
      scalings_.push_back(renormalization(view, keys, trunk.input.channels, head.registry.device()));
  }

  // For each view the features, and then the patches if they are matched.
  Outputs forward(const Tensors& views, Pass& pass) const override {
    Outputs outputs;
    for (pass.view = 0; pass.view < views.size(); ++pass.view) {
      const DenseFeatures wanted = teach(views[pass.view], pass);
      const DenseFeatures found = features_of(student_, views[pass.view], pass);
      outputs.trained.push_back((*head_)(found.features, pass));
      outputs.fixed.push_back(wanted.features);
      if (!patch_head_) continue;
      outputs.trained.push_back(resized_grid((*patch_head_)(found.patches, pass), wanted.patches.size(1),
                                             wanted.patches.size(2), Resampling::kBilinear));
      outputs.fixed.push_back(wanted.patches);
    }
    return outputs;
  }

  bool looks_across_batch() const override { return false; }

  Loss loss(const Outputs& outputs, const Knobs& knobs, Collectives& /*collectives*/) const override {
    Tensor sum = outputs.fixed.front().new_zeros({});
    for (size_t i = 0; i < outputs.fixed.size(); ++i) {
      const double weight = knobs.at(outputs.fixed[i].dim() == 2 ? "feature_weight" : "patch_weight");
      sum = sum + weight * (outputs.trained[i] - outputs.fixed[i]).square().flatten(1).mean(1);
    }
    return {sum / static_cast<double>(scalings_.size())};
  }

 private:
  DenseFeatures features_of(const Trunk& trunk, const Tensor& images, Pass& pass) const {
    return patch_head_ ? trunk.dense(images, pass) : DenseFeatures{(*trunk.layers)(images, pass), {}};
  }

  DenseFeatures teach(const Tensor& view, Pass& pass) const {
    const at::NoGradGuard no_gradients;
    Tensor images = view * scalings_[pass.view].gains + scalings_[pass.view].offsets;
    if (teachers_size_ && *teachers_size_ != images.size(2))
      images = at::_upsample_bilinear2d_aa(images, {*teachers_size_, *teachers_size_}, false);
    const Statistics before = std::exchange(pass.statistics, Statistics::kRunning);
    DenseFeatures result =
        features_of(teacher_, images.to(view.scalar_type()).contiguous(at::MemoryFormat::ChannelsLast), pass);
    pass.statistics = before;
    return result;
  }

  Trunk student_;
  Trunk teacher_;
  Layer head_;
  Layer patch_head_;  // null where patches are not matched
  std::optional<int64_t> teachers_size_;
  std::vector<Renormalization> scalings_;  // by view
};

}  // namespace

std::unique_ptr<Method> make_distill(const Options& options, const Scope& head, const Trunk& trunk, const Task& task) {
  return std::make_unique<Distill>(options, head, trunk, task);
}

}  // namespace core
