// A self-supervised method: the head that it puts on the trunk, and its loss.
#pragma once

#include "core/engine/module.hpp"
#include "core/engine/tensor.hpp"
#include "core/task/engine.hpp"

namespace core {

struct Loss {
  Tensor samples;   // [images]
  Tensor gradient;  // of their mean, for the embeddings
};

class Method {
 public:
  virtual ~Method() = default;

  // [images, features] to [images, outputs].
  virtual const Module& head() const = 0;

  // `embeddings` is [views, images, outputs] in float32, of the whole batch and outside the graph.
  virtual Loss loss(const Tensor& embeddings, const Knobs& knobs) const = 0;
};

}  // namespace core
