// A self-supervised method: how views go through the trunk and its own modules, and the loss on what comes out.
// Accumulation, ranks and precision are the step's concern, and no method's.
#pragma once

#include "core/engine/nn/pass.hpp"
#include "core/model/engine.hpp"

namespace core {

// Each has a row per image.
struct Outputs {
  Tensors trained;  // the loss's gradient goes back through these
  Tensors fixed{};  // such as a teacher's, or targets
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
