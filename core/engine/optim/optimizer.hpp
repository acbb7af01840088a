// An optimizer: the state that it keeps for each parameter, and the rule that updates them.
#pragma once

#include "core/engine/base/registry.hpp"
#include "core/engine/parallel/collectives.hpp"
#include "core/model/engine.hpp"

namespace core {

// Parameters that share a rate.
struct ParamGroup {
  Rate rate;
  Tensors parameters{};
  Tensors gradients{};
  Tensors steps{};                 // with this update counted
  std::vector<Tensors> moments{};  // [moment][parameter], with the moments in the order of the spec
  std::vector<bool> is_sharded{};
};

// Changes the parameters and the moments in place. All ranks call it.
using UpdateRule = std::function<void(const ParamGroup&)>;

class Optimizer {
 public:
  // Each parameter gets NAME.step, which counts its updates, and NAME.MOMENT for each of `moments`. All start at zero.
  // A moment is sharded as its parameter is, and a count is in host memory.
  Optimizer(const Registry& registry, const Names& moments, UpdateRule rule);

  struct State {
    std::string name;
    Tensor tensor;
    const StoredWeight* shaped_as;  // null for a count
  };

  const std::vector<State>& state() const { return state_; }

  // Both have an entry per parameter. One whose gradient is undefined stays as it is, and so does its state.
  void update(const Tensors& gradients, std::span<const Rate> rates);

 private:
  UpdateRule rule_;
  std::vector<const StoredWeight*> parameters_;
  size_t moments_;
  std::vector<State> state_;  // for each parameter, its step and then its moments
};

}  // namespace core
