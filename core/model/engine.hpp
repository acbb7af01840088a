// What the loop needs of a model. core/engine implements it on LibTorch, in a library that is loaded only to train.
#pragma once

#include <memory>
#include <optional>
#include <span>

#include "core/base/device.hpp"
#include "core/config/settings.hpp"
#include "core/model/encoder.hpp"
#include "core/ranks/world.hpp"

namespace core {

using Knobs = std::map<std::string, double>;

// It becomes parameters.hooks.HOOK.NAME, and is whole on every rank.
struct HookParameter {
  std::string hook;
  std::string name;
  std::function<Shape(int64_t features)> shape;
};

// What a method may need to know of the training data.
struct DataFacts {
  int64_t images = 0;
  int64_t classes = 0;
  int64_t steps_per_epoch = 1;
};

struct EngineSpec {
  int64_t channels;
  int64_t image_size;
  int64_t micro_batches;  // in which a batch is accumulated; it divides the batch
  int threads;
  World* world = nullptr;  // null for a process on its own
  std::vector<HookParameter> hook_parameters{};
  DataFacts data{};

  // These two matter only on a GPU. Without the second, compute_loss starts the backward pass before it waits.
  bool uses_graphs = false;
  bool hooks_steer_backward = true;
};

// What a GPU has spent on each part of the steps.
struct DeviceSeconds {
  double forward = 0;
  double loss = 0;
  double backward = 0;
  double update = 0;
};

struct DeviceUse {
  int64_t replayed_passes;  // of a graph
  int64_t peak_allocated;   // bytes, as torch.cuda.max_memory_allocated and max_memory_reserved count them
  int64_t peak_reserved;
};

// What is still to be done to a view that comes as bytes: (byte - mean) / deviation, by channel.
struct InputScaling {
  std::vector<float> mean;
  std::vector<float> deviation;
};

// This rank's images of one batch: its share of the first micro-batch, then of the second, and so on.
struct StepInput {
  std::vector<TensorView> views;         // each [images, channels, size, size], channels-last, in host memory
  std::vector<uint64_t> keys{};          // for each image, the seed of all that the model draws at random for it
  int64_t whole = 0;                     // the images of all ranks; 0 for just these
  std::vector<InputScaling> scalings{};  // by view, where it comes as bytes
  std::vector<int64_t> indices{};        // these two for each image; a label may be -1
  std::vector<int64_t> labels{};
};

// What one parameter's update uses.
struct Rate {
  double lr;
  double weight_decay;
};

struct Backward {
  double loss;      // of the whole batch, with added terms
  bool overflowed;  // fp16 only: the scaled gradients were not finite, so there are none
  double loss_scale;
};

class Engine : public Encoder {
 public:
  // fp32, bf16, fp16 or int16.
  virtual std::string precision() const = 0;

  // Null on the CPU.
  virtual const Device* device() const = 0;

  // Zeros on the CPU. The seconds are of the work that has ended.
  virtual DeviceSeconds device_seconds() = 0;
  virtual DeviceUse device_use() const = 0;

  // Every module, containers and those without parameters too: trunk, trunk.layer1, trunk.layer1.relu, ...
  virtual Names module_names() const = 0;

  // Why the model may not train as its user means it to.
  virtual Names doubts() const = 0;

  // A tensor's id is its place in this list, which never changes:
  //   parameters.NAME, buffers.NAME, optimizer.*    always; they are all of the state, and may be written between calls
  //   outputs.*, activations.MODULE                 from forward to the next forward, or to end_step
  //   activations.MODULE.PROBE                      likewise; what a module computes besides, such as attn.map
  //   loss, samples.loss                            likewise, from compute_loss on
  //   gradients.NAME                                from finish_backward to end_step, unless frozen; may be written
  virtual const Names& tensor_names() const = 0;

  // False for the activation of a module that is never called by itself, such as one inside a script.
  virtual bool can_exist(size_t id) const = 0;

  // Called before the first step for each tensor that a hook has selected. Only watched activations are kept.
  virtual void watch(size_t id) = 0;

  // Nothing if the tensor does not exist now. The memory stays where it is for as long as the tensor exists.
  virtual std::optional<TensorView> view(size_t id) = 0;

  virtual Sharding sharding(size_t id) const = 0;

  // With several ranks, all make each of the calls below, and `embed`, at the same point.

  // As `embed`. Throws std::invalid_argument if the method has no teacher. Both may be called within a step.
  virtual void embed_with_teacher(const TensorView& images, float* features) = 0;

  // As `embed_patches` with the attention, and likewise.
  virtual PatchFeatures embed_patches_with_teacher(const TensorView& images) = 0;

  // An entry per module. From the next forward on, those that are true run as they do in an evaluation.
  virtual void set_eval_modes(std::vector<bool> modes) = 0;

  // ---- One step: begin_step; for each micro-batch forward, compute_loss, add_loss..., backward; finish_backward;
  // update or discard_update; end_step. `frozen` and `rates` have an entry per parameter, in the order of tensor_names.
  // ----

  // The views are not read before the first forward.
  virtual void begin_step(const StepInput& input) = 0;

  // Starts moving the next step's views to the GPU. They may not change after that, unless this is called again with
  // none.
  virtual void prefetch(const std::vector<TensorView>& views) = 0;

  virtual void forward(int64_t micro_batch, const std::vector<bool>& frozen) = 0;

  // The mean over this micro-batch's images on all ranks. The loss of the whole batch is the mean over its
  // micro-batches. Both are times the knob loss_weight, and samples.loss is not.
  virtual double compute_loss(const Knobs& knobs) = 0;

  // Adds a term to this micro-batch's loss, given its gradient for an output, an activation or a parameter, in memory
  // order. Ranks' terms are averaged by their images, but those for shards are added.
  virtual void add_loss(size_t id, double value, std::span<const float> gradient) = 0;

  virtual void backward() = 0;
  virtual Backward finish_backward() = 0;
  virtual void update(std::span<const Rate> rates) = 0;

  // Also undoes what the step did to the buffers. Only the loss scale moves.
  virtual void discard_update() = 0;

  virtual void end_step() = 0;
};

using MakeEngine = std::unique_ptr<Engine> (*)(const Settings&, const EngineSpec&);

}  // namespace core

// Loading the engine's library starts no thread, so a fork may follow.
extern "C" __attribute__((visibility("default"))) const core::MakeEngine sslrun_make_engine;
