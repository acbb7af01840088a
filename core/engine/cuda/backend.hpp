// All that needs CUDA's own headers and libraries. no_backend.cpp stands in where LibTorch has no CUDA.
#pragma once

#include <memory>

#include "core/engine/cuda/accelerator.hpp"

namespace core {

bool is_built_with_cuda();
int count_gpus();

// Makes it the process's own, fills in accelerator(), and says whether it has instructions for bf16.
bool take_gpu(int index, bool with_kernels);

Stretches capture_cuda_graphs(const Stretches& stretches);

// Lets the GPU read that host memory by itself, if the driver agrees. It is so, and `owner` is kept, while the result
// is.
std::shared_ptr<void> pin_for_gpu(void* data, size_t bytes, const std::shared_ptr<void>& owner);

// The most bytes that tensors have filled at once, and that LibTorch has held for them.
std::pair<int64_t, int64_t> peak_gpu_memory();

// The cudaStream_t on which the model's work is queued.
void* gpu_stream();

}  // namespace core
