// The model's forward and backward passes, each of which a GPU replays as one graph.
//
// Every event of a step falls between the two, and so does the loss, with all knobs. So no hook and no schedule forces
// a new capture. Other shapes, frozen parameters or eval modes do: the first pass with them runs plainly, and the
// second is captured. Both launch the same kernels, so a resume is exact whichever it meets.
#pragma once

#include "core/engine/cuda/accelerator.hpp"
#include "core/engine/model.hpp"

namespace core {

class Passes {
 public:
  // Both must outlive it. Without `hooks_add_loss`, no gradient starts at an activation.
  Passes(const Model& model, DataParallel& parallel, bool uses_graphs, bool hooks_add_loss)
      : model_(model), parallel_(parallel), uses_graphs_(uses_graphs), hooks_add_loss_(hooks_add_loss) {}

  // The outputs, and the activations that it leaves in the pass, last until the next call.
  Outputs forward(const Tensors& views, const std::vector<bool>& frozen, Pass& pass);

  // For an output or an activation of the last forward pass.
  void add_gradient(const Tensor& root, const Tensor& gradient, double factor);
  void backward();

  // Lets go of the last forward pass.
  void release() { roots_.clear(); }

  bool awaits_backward() const { return !roots_.empty(); }

  // Gives the graphs' memory back. No backward pass may be due.
  void drop_graphs();

  int64_t replays() const { return replays_; }

 private:
  struct Root {
    Tensor tensor;
    Tensor gradient{};
    bool has_gradient = false;
  };

  struct Conditions {
    std::vector<bool> frozen;
    std::vector<bool> eval_modes;
    std::vector<size_t> watched{};
    std::vector<Shape> shapes{};

    bool operator==(const Conditions&) const = default;
  };

  struct Graphs {
    Stretches replays{};
    Tensors views{};
    Outputs outputs{};
    std::map<size_t, Tensors> activations{};
    std::vector<Root> roots{};
  };

  Outputs run(const Tensors& views, Pass& pass);
  void capture(const Tensors& views, Pass pass);
  void run_from_roots();

  const Model& model_;
  DataParallel& parallel_;
  bool uses_graphs_;
  bool hooks_add_loss_;
  std::optional<Conditions> conditions_;  // of the last pass
  HostInputs host_inputs_;
  std::optional<Graphs> graphs_;  // if there are any, the last pass was their replay
  std::vector<Root> roots_;       // where the backward pass starts
  int64_t replays_ = 0;
};

}  // namespace core
