// A self-supervised method: how views go through the trunk and its own modules, and the loss on what comes out.
// Accumulation, ranks and precision are the step's concern, and no method's.
#pragma once

#include "core/engine/trunks/trunk.hpp"
#include "core/model/engine.hpp"

namespace core {

// What a method is made for. It lasts only while the method is being made.
struct Task {
  const Settings& settings;
  DataFacts data;
  std::function<Trunk(const Scope&)> build_frozen_teacher;
};

struct Outputs {
  Tensors trained;  // the loss's gradient goes back through these; they have a row per image
  Tensors fixed{};  // likewise, such as a teacher's, or targets

  // For a loss that looks across the batch: what is the same for all images, such as prototypes. They are float32.
  Tensors shared_trained{};
  Tensors shared_fixed{};
};

// What the loss hands on to after_update, outside the graph.
struct SavedForUpdate {
  Tensors rows{};  // each has a row per image; they arrive joined over the whole batch
  Tensors sums{};  // over the images; they arrive added up over the whole batch
};

struct Loss {
  Tensor samples;  // [images]; the loss is their mean
  SavedForUpdate saved{};
  Tensors gradients{};  // of that mean for the trained outputs; if there are none, autograd finds them

  // For the shared ones, which autograd does not look at. Those of all ranks add up to the gradient of the mean.
  Tensors shared_gradients{};
};

class Method {
 public:
  virtual ~Method() = default;

  // Views are [images, channels, size, size], channels-last, in the type that the model computes in.
  virtual Outputs forward(const Tensors& views, Pass& pass) const = 0;

  // If so, `loss` gets the whole batch's outputs, once per step. Otherwise it gets each rank's of each micro-batch.
  virtual bool looks_across_batch() const = 0;

  // Outputs are float32. It changes no state. All ranks call it, so they may divide the work of a whole batch's loss.
  virtual Loss loss(const Outputs& outputs, const Knobs& knobs, Collectives& collectives) const = 0;

  // Once per update that is made, after the optimizer, and alike on all ranks. `images` is the whole batch's count.
  virtual void after_update(const SavedForUpdate& /*saved*/, int64_t /*images*/, const Knobs& /*knobs*/) const {}
};

}  // namespace core
