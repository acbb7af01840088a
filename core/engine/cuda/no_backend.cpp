#include <stdexcept>
#include <torch/csrc/distributed/c10d/Backend.hpp>

#include "core/engine/cuda/backend.hpp"

namespace core {
namespace {

[[noreturn]] void absent() { throw std::logic_error("this engine is built without CUDA"); }

}  // namespace

bool is_built_with_cuda() { return false; }
int count_gpus() { return 0; }
bool take_gpu(int /*index*/) { absent(); }
void* gpu_stream() { return nullptr; }

c10::intrusive_ptr<c10d::Backend> make_nccl(const c10::intrusive_ptr<c10d::Store>& /*store*/, int /*rank*/,
                                            int /*size*/, std::chrono::milliseconds /*timeout*/) {
  absent();
}

}  // namespace core
