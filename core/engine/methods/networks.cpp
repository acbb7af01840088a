#include "core/engine/methods/networks.hpp"

#include <ATen/core/grad_mode.h>
#include <ATen/ops/cat.h>
#include <ATen/ops/zeros.h>

#include <algorithm>
#include <cmath>

#include "core/engine/cuda/tensor_list.hpp"
#include "core/engine/methods/losses.hpp"
#include "core/engine/nn/layers.hpp"

namespace core {
namespace {

Layer mlp_layer(const Scope& scope, const MlpSpec& spec, size_t index) {
  const bool is_last = index + 2 == spec.sizes.size();
  const bool has_norm = spec.batch_norm && (!is_last || spec.ending != Ending::kPlain);
  const int64_t outputs = spec.sizes[index + 1];
  std::vector<Layer> parts = {
      linear(scope.child("linear"), spec.sizes[index], outputs, has_norm ? Bias::kNo : Bias::kYes)};
  if (has_norm && !is_last && spec.activation == Activation::kRelu) {
    const Scope norm = scope.child("bn");
    parts.push_back(batch_norm_relu(norm, scope.child("relu"), outputs));
    return sequence(scope, std::move(parts));
  }
  const Gain gain = is_last && spec.ending == Ending::kNormWithoutGain ? Gain::kNone : Gain::kOne;
  if (has_norm) parts.push_back(batch_norm(scope.child("bn"), outputs, gain));
  if (!is_last)
    parts.push_back(spec.activation == Activation::kRelu ? relu(scope.child("relu")) : gelu(scope.child("gelu")));
  return sequence(scope, std::move(parts));
}

class Prototypes : public Module {
 public:
  Prototypes(const Scope& scope, int64_t count, int64_t size)
      : Module(scope),
        weight_(scope.registry.add_parameter(scope, "weight", F::normalize(draw(scope, {count, size}, 1)))) {}

 private:
  Tensor forward(const Tensor& embeddings, Pass& pass) const override {
    return F::cosine_logits(embeddings, pass.use(weight_));
  }

  Weight weight_;
};

// The rows of some views, one view after another.
struct StackedViews {
  Tensor rows;
  int64_t views;
};

std::vector<StackedViews> split_views(const std::vector<StackedViews>& batches) {
  std::vector<StackedViews> results;
  for (const auto& [rows, views] : batches) {
    for (const Tensor& view : views == 1 ? Tensors{rows} : rows.chunk(views)) results.push_back({view, 1});
  }
  return results;
}

// Neighbours of one shape become one batch, for which each weight is packed, and its gradient is summed, just once.
std::vector<StackedViews> stack_views(const std::vector<StackedViews>& batches) {
  std::vector<StackedViews> results;
  for (auto next = batches.begin(); next != batches.end();) {
    Tensors alike;
    int64_t views = 0;
    for (; next != batches.end() && (alike.empty() || next->rows.sizes().slice(1) == alike[0].sizes().slice(1));
         ++next) {
      alike.push_back(next->rows);
      views += next->views;
    }
    results.push_back({alike.size() == 1 ? alike[0] : at::cat(alike), views});
  }
  return results;
}

}  // namespace

MlpSpec head_spec(const Options& options, const Trunk& trunk, int layers, Ending ending) {
  std::vector<int64_t> sizes(layers + 1, options.integer("hidden_size"));
  sizes.front() = trunk.features;
  sizes.back() = options.integer("output_size");
  return {sizes, options.flag("batch_norm"), ending};
}

Layer mlp(const Scope& scope, const MlpSpec& spec) {
  std::vector<Layer> layers;
  for (size_t i = 0; i + 1 < spec.sizes.size(); ++i)
    layers.push_back(mlp_layer(scope.child("layer" + std::to_string(i + 1)), spec, i));
  return sequence(scope, std::move(layers));
}

Layer predictor(Registry& registry, const Options& options) {
  const int64_t size = options.integer("output_size");
  return mlp(registry.add_module("predictor"),
             {{size, options.integer("predictor_size"), size}, options.flag("batch_norm")});
}

Layer prototypes(const Scope& scope, const Options& options) {
  return std::make_shared<Prototypes>(scope, options.integer("prototypes"), options.integer("output_size"));
}

Tensor update_counter(const Scope& head) {
  return head.registry.add_buffer(head, "updates", at::zeros({}, at::kLong), Changes::kInUpdate);
}

Tensor queue_of(const Scope& head, int64_t count, int64_t size) {
  return head.registry.add_buffer(head, "queue", F::normalize(draw(head, {count, size}, 1)), Changes::kInUpdate);
}

void enqueue(const Tensor& queue, const Tensor& rows) {
  queue.copy_(at::cat({rows, queue}).narrow(0, 0, queue.size(0)));
}

Tensors run_views(const std::vector<Layer>& layers, std::span<const Tensor> views, Pass& pass, size_t first) {
  std::vector<StackedViews> batches;
  for (const Tensor& view : views) batches.push_back({view, 1});
  for (const Layer& layer : layers) {
    // Only the GPU's BatchNorm gains from having several views at once.
    const Mixing most = has_gpu_kernels(pass.registry().device()) ? Mixing::kWithinView : Mixing::kNone;
    batches = pass.registry().mixing_of(layer->id()) > most ? split_views(batches) : stack_views(batches);
    pass.view = first;
    for (StackedViews& batch : batches) {
      pass.stacked_views = batch.views;
      batch.rows = (*layer)(batch.rows, pass);
      pass.view += batch.views;
    }
  }
  pass.stacked_views = 1;
  Tensors results;
  for (const StackedViews& batch : split_views(batches)) results.push_back(batch.rows);
  return results;
}

Teacher::Teacher(Registry& registry, const Trunk& trunk)
    : scope_(registry.add_module("teacher")),
      trunk_(trunk.build_again(scope_.child("trunk"))),
      layers_{trunk_.layers} {}

Teacher::Teacher(Registry& registry, const Trunk& trunk, const MlpSpec& head) : Teacher(registry, trunk) {
  add("head", [&](const Scope& scope) { return mlp(scope, head); });
}

Tensors Teacher::operator()(std::span<const Tensor> views, Pass& pass, size_t first) const {
  const at::NoGradGuard no_gradients;
  return run_views(layers_, views, pass, first);
}

void Teacher::follow(const Knobs& knobs) const {
  const double share = (1 - knobs.at("teacher_momentum")) * knobs.at("teacher_pace");
  const double momentum = 1 - std::clamp(share, 0.0, 1.0);
  const std::vector<StoredWeight>& weights = scope_.registry.weights();
  Tensors own;
  Tensors students;
  for (const StoredWeight& weight : weights) {
    if (!weight.follows) continue;
    own.push_back(weight.tensor);
    students.push_back(weights[*weight.follows].tensor);
  }
  foreach_lerp(own, students, 1 - momentum);
}

}  // namespace core
