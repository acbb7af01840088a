#include <stdexcept>
#include <torch/csrc/distributed/c10d/Backend.hpp>

#include "core/engine/cuda/nccl.hpp"

namespace core {

void configure_nccl() {}

c10::intrusive_ptr<c10d::Backend> make_nccl(const c10::intrusive_ptr<c10d::Store>& /*store*/, int /*rank*/,
                                            int /*size*/, std::chrono::milliseconds /*timeout*/) {
  throw std::logic_error("this engine is built without CUDA");
}

std::string asynchronous_error(c10d::Backend& /*nccl*/, c10::Device /*device*/) { return ""; }

}  // namespace core
