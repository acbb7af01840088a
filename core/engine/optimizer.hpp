// An update rule. All of its state exists from the start, and is named after the parameters.
#pragma once

#include "core/engine/tensor.hpp"
#include "core/task/engine.hpp"

namespace core {

class Optimizer {
 public:
  // Each parameter gets NAME.step, which counts its updates, and NAME.MOMENT for each of `moments`. All start at zero.
  Optimizer(const std::vector<NamedTensor>& parameters, const Names& moments);
  virtual ~Optimizer() = default;

  const std::vector<NamedTensor>& state() const { return state_; }

  // Both have an entry per parameter. One whose gradient is undefined stays as it is, and so does its state.
  void update(const Tensors& gradients, std::span<const Rate> rates);

 protected:
  // Parameters that share a rate.
  struct Group {
    Tensors parameters;
    Tensors gradients;
    Tensors steps;                 // with this update counted
    std::vector<Tensors> moments;  // [moment][parameter]
  };

 private:
  virtual void apply(const Group& group, const Rate& rate) const = 0;

  Tensors parameters_;
  size_t moments_;
  std::vector<NamedTensor> state_;  // for each parameter, its step and then its moments
};

}  // namespace core
