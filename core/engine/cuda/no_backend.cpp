#include <stdexcept>

#include "core/engine/cuda/backend.hpp"

namespace core {
namespace {

[[noreturn]] void absent() { throw std::logic_error("this engine is built without CUDA"); }

}  // namespace

bool is_built_with_cuda() { return false; }
int count_gpus() { return 0; }
bool take_gpu(int /*index*/, bool /*with_kernels*/) { absent(); }
std::shared_ptr<void> pin_for_gpu(void* /*data*/, size_t /*bytes*/, const std::shared_ptr<void>& /*owner*/) {
  absent();
}
std::pair<int64_t, int64_t> peak_gpu_memory() { absent(); }
void* gpu_stream() { return nullptr; }

}  // namespace core
