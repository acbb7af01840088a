// The Engine on LibTorch: it owns the state, names every tensor, and hands the work of an update to a Step.
#include "core/task/engine.hpp"

#include <ATen/Parallel.h>
#include <ATen/core/grad_mode.h>
#include <malloc.h>

#include "core/engine/evaluation.hpp"
#include "core/engine/optimizer.hpp"
#include "core/engine/precision.hpp"
#include "core/engine/step.hpp"

namespace core {
namespace {

at::ScalarType type_of(const std::string& precision) {
  if (precision == "fp32") return at::kFloat;
  return precision == "bf16" ? at::kBFloat16 : at::kHalf;
}

class TorchEngine : public Engine {
 public:
  TorchEngine(const Settings& settings, const EngineSpec& spec)
      : precision_(chosen_precision(settings.train)),
        parts_(spec.parts),
        model_(settings, spec.channels, type_of(precision_)),
        optimizer_(make(optimizer_catalog(), settings.optimizer, model_.registry().parameters())),
        loss_scale_(settings.train) {
    list_tensors();
  }

  std::string precision() const override { return precision_; }
  Names module_names() const override { return model_.registry().modules(); }
  const Names& tensor_names() const override { return names_; }

  void watch(size_t id) override {
    if (entries_.at(id).kind == Kind::kActivation) watched_modules_.insert(entries_[id].index);
  }

  std::optional<TensorView> view(size_t id) override {
    const Tensor tensor = find(entries_.at(id));
    return tensor.defined() ? std::optional(view_of(tensor)) : std::nullopt;
  }

  void begin_step(const std::vector<TensorView>& views) override {
    Tensors tensors;
    for (const TensorView& view : views) tensors.push_back(tensor_of(view));
    step_ = std::make_unique<Step>(model_, std::move(tensors), parts_, loss_scale_.factor());
  }

  void forward(int64_t part, const std::vector<bool>& frozen) override {
    step().forward(part, frozen, watched_modules_);
  }

  double compute_loss(const Knobs& knobs) override { return step().compute_loss(knobs); }

  void add_loss(size_t id, double value, std::span<const float> gradient) override {
    const Entry& entry = entries_.at(id);
    if (entry.kind == Kind::kParameter) return step().add_parameter_loss(entry.index, value, gradient);
    if (entry.kind == Kind::kActivation) return step().add_activation_loss(entry.index, value, gradient);
    throw std::invalid_argument("add_loss got " + names_[id] + ", expected an output, an activation or a parameter");
  }

  void backward() override { step().backward(); }
  Backward finish_backward() override { return step().finish_backward(loss_scale_.is_dynamic()); }

  void update(std::span<const Rate> rates) override {
    if (step().overflowed()) throw std::logic_error("an update was asked for after an overflow");
    if (rates.size() != step().gradients().size()) throw std::logic_error("an update needs a rate for each parameter");
    optimizer_->update(step().gradients(), rates);
    loss_scale_.after_update();
  }

  void discard_update() override {
    step().restore_buffers();
    if (step().overflowed()) loss_scale_.after_overflow();
  }

  void end_step() override { step_.reset(); }

  int64_t feature_size() const override { return model_.feature_size(); }

  void embed(const TensorView& images, float* features) override {
    if (images.count() == 0) return;
    const at::NoGradGuard no_gradients;
    Pass pass{Statistics::kRunning};
    at::from_blob(features, {images.shape[0], feature_size()}).copy_(model_.features(tensor_of(images), pass));
  }

  std::optional<Neighbours> knn(const LabelledFeatures& train, const LabelledFeatures& test, int64_t k,
                                double temperature, const Abandon& abandon) override {
    return score_knn(train, test, k, temperature, abandon);
  }

  std::optional<double> linear_probe(const LabelledFeatures& train, const LabelledFeatures& test, int64_t iterations,
                                     double weight_decay, const Abandon& abandon) override {
    return score_linear_probe(train, test, iterations, weight_decay, abandon);
  }

 private:
  enum class Kind { kParameter, kOtherState, kActivation, kLoss, kSampleLosses, kGradient };

  struct Entry {
    Kind kind;
    size_t index = 0;  // among the parameters or the modules
    Tensor state{};
  };

  void list_tensors() {
    const auto add = [&](std::string name, Entry entry) {
      names_.push_back(std::move(name));
      entries_.push_back(std::move(entry));
    };
    const std::vector<NamedTensor>& parameters = model_.registry().parameters();
    const Names& modules = model_.registry().modules();
    for (size_t i = 0; i < parameters.size(); ++i) {
      add("parameters." + parameters[i].name, {Kind::kParameter, i, parameters[i].tensor});
    }
    for (const auto& [name, tensor] : model_.registry().buffers())
      add("buffers." + name, {Kind::kOtherState, 0, tensor});
    for (const auto& [name, tensor] : optimizer_->state()) add("optimizer." + name, {Kind::kOtherState, 0, tensor});
    add("optimizer.loss_scale", {Kind::kOtherState, 0, tensor_of({&loss_scale_.scale})});
    add("optimizer.loss_scale_good_steps",
        {Kind::kOtherState, 0, tensor_of({&loss_scale_.good_steps, Element::kInt64})});
    add("outputs.features", {Kind::kActivation, model_.trunk_id()});
    add("outputs.embeddings", {Kind::kActivation, model_.head_id()});
    for (size_t i = 0; i < modules.size(); ++i) add("activations." + modules[i], {Kind::kActivation, i});
    add("loss", {Kind::kLoss});
    add("samples.loss", {Kind::kSampleLosses});
    for (size_t i = 0; i < parameters.size(); ++i) add("gradients." + parameters[i].name, {Kind::kGradient, i});
  }

  Tensor find(const Entry& entry) {
    if (!step_) return entry.state;
    switch (entry.kind) {
      case Kind::kActivation: return step_->activation(entry.index);
      case Kind::kLoss: return step_->loss();
      case Kind::kSampleLosses: return step_->sample_losses();
      case Kind::kGradient: return step_->gradients()[entry.index];
      default: return entry.state;
    }
  }

  Step& step() {
    if (!step_) throw std::logic_error("the engine was asked for part of a step before begin_step");
    return *step_;
  }

  std::string precision_;
  int64_t parts_;
  Model model_;
  std::unique_ptr<Optimizer> optimizer_;
  LossScale loss_scale_;
  Names names_;
  std::vector<Entry> entries_;
  std::set<size_t> watched_modules_;
  std::unique_ptr<Step> step_;
};

// glibc gives large blocks back to the kernel at once, and every step would then fault all its activations in again.
void keep_freed_memory() {
#ifdef __GLIBC__
  mallopt(M_MMAP_MAX, 0);
  mallopt(M_TRIM_THRESHOLD, -1);
#endif
}

std::unique_ptr<Engine> make_engine(const Settings& settings, const EngineSpec& spec) {
  keep_freed_memory();
  at::set_num_threads(spec.threads);
  return std::make_unique<TorchEngine>(settings, spec);
}

}  // namespace
}  // namespace core

const core::MakeEngine sslrun_make_engine = core::make_engine;
