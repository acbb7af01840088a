// The Engine on LibTorch: it owns the state, and hands the work of an update to a Step.
#include "core/model/engine.hpp"

#include <ATen/Parallel.h>
#include <ATen/core/grad_mode.h>
#include <malloc.h>

#include "core/config/flags.hpp"
#include "core/config/patterns.hpp"
#include "core/engine/base/precision.hpp"
#include "core/engine/cuda/backend.hpp"
#include "core/engine/cuda/phase_timer.hpp"
#include "core/engine/cuda/prefetcher.hpp"
#include "core/engine/device.hpp"
#include "core/engine/eval/scores.hpp"
#include "core/engine/optim/optimizer.hpp"
#include "core/engine/step.hpp"
#include "core/engine/tensor_names.hpp"

namespace core {
namespace {

// As with the other attributes, a later pattern wins.
Placement placement_of(const Settings& settings, at::Device device, const Collectives& collectives) {
  Placement placement{device, collectives.rank, collectives.size};
  if (settings.train.text("parallel") != "shard") return placement;
  placement.is_sharded = [rules = settings.modules](const std::string& parameter) {
    bool is_sharded = true;
    for (const Component& rule : rules) {
      if (rule.options.has("shard") && reaches(rule.name, parameter)) is_sharded = rule.options.flag("shard");
    }
    return is_sharded && !parameter.starts_with("hooks.");
  };
  return placement;
}

class TorchEngine : public Scoring<Engine> {
 public:
  TorchEngine(const Settings& settings, const EngineSpec& spec)
      : collectives_(collectives_of(spec.world)),
        chosen_(choose_device(settings.train, spec.world != nullptr ? spec.world->local_rank : 0)),
        device_(chosen_.device.is_cpu() ? nullptr : make_device(chosen_.device, collectives_, known_sums_)),
        precision_(training_precision(settings.train, chosen_)),
        micro_batches_(spec.micro_batches),
        model_(settings, spec.channels, spec.image_size, type_of(precision_),
               placement_of(settings, chosen_.device, collectives_), spec.hook_parameters, spec.data),
        parallel_(model_.registry(), collectives_, !is_set_to(settings.train, "sync_batch_norm", false)),
        passes_(model_, parallel_, spec.uses_graphs && is_accelerator(chosen_.device), spec.hooks_steer_backward),
        goes_back_at_once_(!spec.hooks_steer_backward && is_accelerator(chosen_.device)),
        optimizer_(build_optimizer(settings.optimizer, model_.registry(), collectives_)),
        loss_scale_(settings.train),
        prefetcher_(chosen_.device),
        timer_(chosen_.device),
        table_(list_tensors(model_, *optimizer_, loss_scale_, collectives_.size)) {
    for (const Tensor& buffer : model_.registry().changed_in_forward()) spare_buffers_.push_back(buffer.clone());
  }

  const Device* device() const override { return device_.get(); }
  DeviceSeconds device_seconds() override { return timer_.seconds(); }

  DeviceUse device_use() const override {
    const auto [allocated, reserved] = device_ ? peak_gpu_memory() : std::pair<int64_t, int64_t>();
    return {passes_.replays(), allocated, reserved};
  }

  std::string precision() const override { return precision_; }
  Names module_names() const override { return model_.registry().modules(); }
  Names doubts() const override { return model_.registry().doubts(); }
  const Names& tensor_names() const override { return table_.names; }

  bool can_exist(size_t id) const override {
    return table_.entries.at(id).kind != TensorEntry::kActivation ||
           model_.registry().has_output(table_.entries[id].index);
  }

  void set_eval_modes(std::vector<bool> modes) override { eval_modes_ = std::move(modes); }

  void watch(size_t id) override {
    if (table_.entries.at(id).kind == TensorEntry::kActivation) watched_modules_.insert(table_.entries[id].index);
  }

  std::optional<TensorView> view(size_t id) override {
    const Tensor tensor = find(table_.entries.at(id));
    if (!tensor.defined()) return std::nullopt;
    TensorView view = view_of(tensor);
    // A storage that cannot be resized is borrowed, as the loss scale's is.
    if (tensor.storage().resizable()) view.owner = std::make_shared<c10::Storage>(tensor.storage());
    return view;
  }

  Sharding sharding(size_t id) const override { return table_.entries.at(id).sharding; }

  void begin_step(const StepInput& input) override {
    prefetcher_.begin(input);
    const int64_t images = input.views.at(0).shape.at(0);
    StepSpec spec{input.keys,     input.whole == 0 ? images : input.whole,
                  micro_batches_, loss_scale_.factor(),
                  input.indices,  input.labels};
    spec.keys.resize(images);
    spec.indices.resize(images);
    spec.labels.resize(images, -1);
    const auto rows = [this](int64_t first, int64_t count) {
      return prefetcher_.rows(first, count, type_of(precision_));
    };
    end_step();
    step_ = std::make_unique<Step>(Step::Uses{model_, parallel_, passes_, spare_buffers_}, rows, std::move(spec));
  }

  void prefetch(const std::vector<TensorView>& views) override { prefetcher_.prefetch(views); }

  void forward(int64_t micro_batch, const std::vector<bool>& frozen) override {
    known_sums_.clear();
    run_phase(&DeviceSeconds::forward, [&] { step().forward(micro_batch, frozen, eval_modes_, watched_modules_); });
  }

  // The outputs are measured with the loss, so that a hook which checks them does not wait for the backward pass.
  double compute_loss(const Knobs& knobs) override {
    std::vector<size_t> measured = {model_.trunk_id(), model_.head_id()};
    std::erase_if(measured,
                  [&](size_t id) { return !is_accelerator(chosen_.device) || !watched_modules_.contains(id); });
    run_phase(&DeviceSeconds::loss, [&] { step().start_loss(knobs, measured); });
    if (goes_back_at_once_) start_backward();
    return step().read_loss(known_sums_);
  }

  void add_loss(size_t id, double value, std::span<const float> gradient) override {
    const TensorEntry& entry = table_.entries.at(id);
    if (entry.kind == TensorEntry::kParameter) return step().add_parameter_loss(entry.index, value, gradient);
    if (entry.kind == TensorEntry::kActivation) return step().add_activation_loss(entry.index, value, gradient);
    throw std::invalid_argument("add_loss got " + table_.names[id] +
                                ", expected an output, an activation or a parameter");
  }

  void backward() override {
    if (!goes_back_at_once_) start_backward();
  }

  Backward finish_backward() override {
    Backward result{};
    run_phase(&DeviceSeconds::backward, [&] { result = step().finish_backward(loss_scale_.is_dynamic()); });
    return result;
  }

  void update(std::span<const Rate> rates) override {
    if (step().overflowed()) throw std::logic_error("an update was asked for after an overflow");
    if (rates.size() != step().gradients().size()) throw std::logic_error("an update needs a rate for each parameter");
    timer_.measure(&DeviceSeconds::update, [&] {
      optimizer_->update(step().gradients(), rates);
      step().after_update();
    });
    collectives_.note_update();
    loss_scale_.after_update();
  }

  void discard_update() override {
    step().restore_buffers();
    if (step().overflowed()) loss_scale_.after_overflow();
  }

  void end_step() override {
    known_sums_.clear();
    step_.reset();
  }

  int64_t feature_size() const override { return model_.feature_size(); }

  void embed(const TensorView& images, float* features) override { embed_with(model_.trunk(), images, features); }

  void embed_with_teacher(const TensorView& images, float* features) override {
    embed_with(teacher(), images, features);
  }

  PatchFeatures embed_patches(const TensorView& images, bool with_attention) override {
    return patches_with(model_.trunk(), images, with_attention);
  }
  PatchFeatures embed_patches_with_teacher(const TensorView& images) override {
    return patches_with(teacher(), images, true);
  }

 private:
  // Only the training passes are in int16, so that features and scores are those of fp32.
  void run_phase(double DeviceSeconds::* phase, const std::function<void()>& work) {
    const Int16Mode mode(precision_ == "int16");
    timer_.measure(phase, work);
  }

  void start_backward() {
    step();
    // A hook may have swapped other weights in for an embedding, and so into the copies that this pass reads.
    if (std::exchange(has_embedded_in_pass_, false)) parallel_.begin_inference();
    run_phase(&DeviceSeconds::backward, [&] { passes_.backward(); });
  }

  // It gets the graphs' memory, so that what fitted without them fits with them.
  void begin_inference() {
    has_embedded_in_pass_ = passes_.awaits_backward();
    if (!has_embedded_in_pass_) passes_.drop_graphs();
    parallel_.begin_inference();
  }

  // Likewise, but only if it needs that.
  Tensor activation(size_t module) {
    try {
      return step_->activation(module);
    } catch (const c10::OutOfMemoryError&) {
      if (passes_.awaits_backward()) throw;
      passes_.drop_graphs();
      return step_->activation(module);
    }
  }

  const Trunk& teacher() const {
    const std::optional<Trunk>& trunk = model_.teachers_trunk();
    if (!trunk) throw std::invalid_argument("this method has no teacher");
    return *trunk;
  }

  PatchFeatures patches_with(const Trunk& trunk, const TensorView& images, bool with_attention) {
    const at::NoGradGuard no_gradients;
    begin_inference();
    Pass pass(parallel_, Statistics::kRunning);
    return patch_features(trunk, model_.as_input(tensor_of(images).to(chosen_.device)), with_attention, pass);
  }

  void embed_with(const Trunk& trunk, const TensorView& images, float* features) {
    if (images.count() == 0) return;
    const at::NoGradGuard no_gradients;
    begin_inference();
    Pass pass(parallel_, Statistics::kRunning);
    const Tensor result = (*trunk.layers)(model_.as_input(tensor_of(images).to(chosen_.device)), pass);
    at::from_blob(features, {images.shape[0], feature_size()}).copy_(collectives_.read(result));
  }

  c10::Device scoring_device() const override { return chosen_.device; }

  Tensor find(const TensorEntry& entry) {
    if (!step_) return entry.state;
    switch (entry.kind) {
      case TensorEntry::kActivation: return activation(entry.index);
      case TensorEntry::kLoss: return step_->loss();
      case TensorEntry::kSampleLosses: return step_->sample_losses();
      case TensorEntry::kGradient: return step_->gradients()[entry.index];
      default: return entry.state;
    }
  }

  Step& step() {
    if (!step_) throw std::logic_error("the engine was asked for part of a step before begin_step");
    return *step_;
  }

  Collectives& collectives_;
  ChosenDevice chosen_;
  KnownSums known_sums_;
  std::unique_ptr<Device> device_;
  std::string precision_;
  int64_t micro_batches_;
  Model model_;
  DataParallel parallel_;
  Passes passes_;
  bool goes_back_at_once_;
  bool has_embedded_in_pass_ = false;
  std::unique_ptr<Optimizer> optimizer_;
  LossScale loss_scale_;
  DevicePrefetcher prefetcher_;
  PhaseTimer timer_;
  Tensors spare_buffers_;
  EngineTensors table_;
  std::set<size_t> watched_modules_;
  std::vector<bool> eval_modes_;
  std::unique_ptr<Step> step_;
};

// glibc gives large blocks back to the kernel at once, and every step would then fault all its activations in again.
// But gathered weights leave holes in a heap that is kept, which add up to the memory that sharding is there to save.
void tune_allocator([[maybe_unused]] bool is_sharded) {
#ifdef __GLIBC__
  if (is_sharded) {
    mallopt(M_MMAP_THRESHOLD, 512 << 10);
    return;
  }
  mallopt(M_MMAP_MAX, 0);
  mallopt(M_TRIM_THRESHOLD, -1);
#endif
}

std::unique_ptr<Engine> make_engine(const Settings& settings, const EngineSpec& spec) {
  tune_allocator(collectives_of(spec.world).size > 1 && settings.train.text("parallel") == "shard");
  at::set_num_threads(spec.threads);
  return std::make_unique<TorchEngine>(settings, spec);
}

}  // namespace
}  // namespace core

const core::MakeEngine sslrun_make_engine = core::make_engine;
