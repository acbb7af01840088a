#include <stdexcept>

#include "core/engine/cuda/backend.hpp"

namespace core {
namespace {

[[noreturn]] void absent() { throw std::logic_error("this engine is built without CUDA"); }

}  // namespace

bool is_built_with_cuda() { return false; }
int count_gpus() { return 0; }
bool take_gpu(int /*index*/) { absent(); }
void* gpu_stream() { return nullptr; }

}  // namespace core
