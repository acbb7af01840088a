// How a step will run if it gets a GPU: whether as graphs, and for which hooks the GPU is made to wait.
#pragma once

#include "core/startup/plan.hpp"

namespace core {

struct GpuStep {
  std::string why_no_graphs;  // empty if it has them

  // The backward pass is launched only after on_loss, since these may add to the loss or change a tensor there.
  Names before_backward;

  // The update is launched only after the backward pass has ended, since these read the gradients.
  Names before_update;
};

GpuStep gpu_step_of(const Plan& plan);

// Refuses train.graphs: true where there can be none.
void check_graphs(const Plan& plan, Problems& problems);

}  // namespace core
