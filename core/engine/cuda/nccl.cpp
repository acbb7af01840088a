#include "core/engine/cuda/nccl.hpp"

#include <cstdlib>
#include <torch/csrc/distributed/c10d/ProcessGroupNCCL.hpp>

namespace core {
namespace {

// getError() has no text, and knows nothing of collectives that a CUDA graph replays. These ask the communicator.
struct ProtectedOfNccl : c10d::ProcessGroupNCCL {
  using ProcessGroupNCCL::checkForNCCLErrors;
  using ProcessGroupNCCL::getNCCLComm;
};

}  // namespace

void configure_nccl() {
  // c10d's watchdog would end the process with SIGABRT, before any hook or summary learnt why. torchrun asks for that.
  setenv("TORCH_NCCL_ASYNC_ERROR_HANDLING", "0", 1);
  setenv("TORCH_NCCL_RETHROW_CUDA_ERRORS", "0", 0);
  // After an error it sleeps four times this long, a minute by default, with a lock that every collective takes.
  setenv("TORCH_NCCL_WAIT_TIMEOUT_DUMP_MILSEC", "250", 0);
  // The flight recorder would write to the home folder, and ask the store every second whether to.
  setenv("TORCH_NCCL_DUMP_ON_TIMEOUT", "0", 0);
}

c10::intrusive_ptr<c10d::Backend> make_nccl(const c10::intrusive_ptr<c10d::Store>& store, int rank, int size,
                                            std::chrono::milliseconds timeout) {
  const auto options = c10d::ProcessGroupNCCL::Options::create();
  options->timeout = timeout;
  return c10::make_intrusive<c10d::ProcessGroupNCCL>(store, rank, size, options);
}

std::string asynchronous_error(c10d::Backend& nccl, c10::Device device) {
  auto& group = static_cast<c10d::ProcessGroupNCCL&>(nccl);
  try {
    auto communicator = (group.*&ProtectedOfNccl::getNCCLComm)(std::to_string(device.index()));
    if (!communicator) return "";
    if (const auto error = (group.*&ProtectedOfNccl::checkForNCCLErrors)(communicator)) std::rethrow_exception(error);
  } catch (const c10::Error& error) {
    return error.what_without_backtrace();
  }
  return "";
}

}  // namespace core
