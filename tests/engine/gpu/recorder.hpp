// Accelerator::capture for the CPU. As a CUDA graph does, a replay repeats LibTorch's operators and the emulated
// kernels on the same memory, and runs none of the model's code. It refuses what a graph could not hold.
#pragma once

#include "core/engine/cuda/accelerator.hpp"

namespace core {

Stretches record_stretches(const Stretches& stretches);

}  // namespace core
