// Accelerator::capture, on CUDA graphs.
#include <ATen/cuda/CUDAGraph.h>
#include <c10/cuda/CUDACachingAllocator.h>
#include <c10/cuda/CUDAGuard.h>

#include "core/engine/cuda/backend.hpp"

namespace core {

Stretches capture_cuda_graphs(const Stretches& stretches) {
  // The graphs have a pool of their own, which cannot draw on what the plain passes have left in the cache.
  c10::cuda::device_synchronize();
  c10::cuda::CUDACachingAllocator::emptyCache();
  // The default stream cannot be captured. It is always the same other one, since cuBLAS keeps memory for each.
  static const c10::cuda::CUDAStream side = c10::cuda::getStreamFromPool();
  const c10::cuda::CUDAStreamGuard on_the_side(side);
  const at::cuda::MempoolId_t pool = at::cuda::graph_pool_handle();
  Stretches replays;
  for (const auto& stretch : stretches) {
    const auto graph = std::make_shared<at::cuda::CUDAGraph>();
    // Other threads, such as a hook's, may go on using CUDA meanwhile.
    graph->capture_begin(pool, cudaStreamCaptureModeThreadLocal);
    try {
      stretch();
    } catch (...) {
      graph->capture_end();
      throw;
    }
    graph->capture_end();
    replays.emplace_back([graph] { graph->replay(); });
  }
  return replays;
}

}  // namespace core
