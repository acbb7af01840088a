// All that needs CUDA's own headers and libraries. cuda.cpp implements it where LibTorch has CUDA, and none.cpp
// elsewhere.
#pragma once

namespace core {

bool is_built_with_cuda();
int count_gpus();

// Makes it the process's own, and says whether it has instructions for bf16.
bool take_gpu(int index);

// The cudaStream_t on which the model's work is queued.
void* gpu_stream();

}  // namespace core
