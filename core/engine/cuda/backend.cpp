#include <ATen/Context.h>
#include <c10/cuda/CUDACachingAllocator.h>
#include <c10/cuda/CUDAException.h>
#include <c10/cuda/CUDAFunctions.h>
#include <c10/cuda/CUDAStream.h>

#include "core/engine/cuda/backend.hpp"
#include "core/engine/cuda/kernel_images.hpp"

namespace core {

bool is_built_with_cuda() { return true; }

int count_gpus() { return static_cast<uint8_t>(c10::cuda::device_count()); }

bool take_gpu(int index, bool with_kernels) {
  at::globalContext().lazyInitDevice(at::kCUDA);
  c10::cuda::set_device(static_cast<c10::DeviceIndex>(index));
  // cuDNN would otherwise pick kernels that add in any order, and a resumed run would differ from an unbroken one.
  at::globalContext().setDeterministicCuDNN(true);
  // It would also round the inputs of fp32 convolutions to ten bits.
  at::globalContext().setAllowTF32CuDNN(false);
  int generation = 0;
  int processors = 0;
  C10_CUDA_CHECK(cudaDeviceGetAttribute(&generation, cudaDevAttrComputeCapabilityMajor, index));
  C10_CUDA_CHECK(cudaDeviceGetAttribute(&processors, cudaDevAttrMultiProcessorCount, index));
  C10_CUDA_CHECK(cudaFree(nullptr));  // makes the context, in which the kernels are loaded
  accelerator() = {.processors = processors, .capture = capture_cuda_graphs};
  if (with_kernels && generation >= 8) load_kernels(generation, accelerator());
  return generation >= 8;
}

std::shared_ptr<void> pin_for_gpu(void* data, size_t bytes, const std::shared_ptr<void>& owner) {
  if (cudaHostRegister(data, bytes, cudaHostRegisterDefault) != cudaSuccess) {
    cudaGetLastError();
    return owner;
  }
  return {data, [owner](void* pinned) {
            if (cudaHostUnregister(pinned) != cudaSuccess) cudaGetLastError();
          }};
}

std::pair<int64_t, int64_t> peak_gpu_memory() {
  const auto statistics = c10::cuda::CUDACachingAllocator::getDeviceStats(c10::cuda::current_device());
  return {statistics.allocated_bytes.front().peak, statistics.reserved_bytes.front().peak};
}

void* gpu_stream() { return c10::cuda::getCurrentCUDAStream().stream(); }

}  // namespace core
