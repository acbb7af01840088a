#include <ATen/Context.h>
#include <c10/cuda/CUDAException.h>
#include <c10/cuda/CUDAFunctions.h>
#include <c10/cuda/CUDAStream.h>

#include "core/engine/cuda/backend.hpp"

namespace core {

bool is_built_with_cuda() { return true; }

int count_gpus() { return static_cast<uint8_t>(c10::cuda::device_count()); }

bool take_gpu(int index) {
  at::globalContext().lazyInitDevice(at::kCUDA);
  c10::cuda::set_device(static_cast<c10::DeviceIndex>(index));
  // cuDNN would otherwise pick kernels that add in any order, and a resumed run would differ from an unbroken one.
  at::globalContext().setDeterministicCuDNN(true);
  int generation = 0;
  C10_CUDA_CHECK(cudaDeviceGetAttribute(&generation, cudaDevAttrComputeCapabilityMajor, index));
  return generation >= 8;
}

void* gpu_stream() { return c10::cuda::getCurrentCUDAStream().stream(); }

}  // namespace core
