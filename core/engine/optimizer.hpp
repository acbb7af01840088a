// An update rule. All of its state exists from the start, and is named after the parameters.
#pragma once

#include "core/engine/parallel/peers.hpp"
#include "core/engine/registry.hpp"
#include "core/task/engine.hpp"

namespace core {

class Optimizer {
 public:
  // Each parameter gets NAME.step, which counts its updates, and NAME.MOMENT for each of `moments`. All start at zero.
  // A moment is sharded as its parameter is, and a count is in host memory.
  Optimizer(const Registry& registry, const Names& moments);
  virtual ~Optimizer() = default;

  struct State {
    std::string name;
    Tensor tensor;
    const StoredWeight* shaped_as;  // null for a count
  };

  const std::vector<State>& state() const { return state_; }

  // Both have an entry per parameter. One whose gradient is undefined stays as it is, and so does its state.
  void update(const Tensors& gradients, std::span<const Rate> rates);

 protected:
  // Parameters that share a rate.
  struct Group {
    Tensors parameters;
    Tensors gradients;
    Tensors steps;                 // with this update counted
    std::vector<Tensors> moments;  // [moment][parameter]
    std::vector<bool> is_sharded;
  };

 private:
  virtual void apply(const Group& group, const Rate& rate) const = 0;

  std::vector<const StoredWeight*> parameters_;
  size_t moments_;
  std::vector<State> state_;  // for each parameter, its step and then its moments
};

// The registry and the peers must outlive it.
std::unique_ptr<Optimizer> make_optimizer(const Component& optimizer, const Registry& registry, Peers& peers);

}  // namespace core
