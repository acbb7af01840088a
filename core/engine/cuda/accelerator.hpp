// How this process launches the kernels of kernels/, and captures graphs. Choosing a GPU fills it in. The tests fill it
// with stand-ins that work on the CPU, and so run all of the GPU's path without one.
#pragma once

#include <c10/core/Device.h>
#include <c10/core/ScalarType.h>

#include <functional>
#include <span>
#include <vector>

#include "core/base/divide_up.hpp"

namespace core {

struct LaunchExtent {
  int64_t x = 1;
  int64_t y = 1;
  int64_t z = 1;
};

struct KernelLaunch {
  const char* name;
  c10::ScalarType type;  // the kernel's T
  LaunchExtent grid;
  LaunchExtent block;
  int64_t shared_bytes = 0;
};

using Stretches = std::vector<std::function<void()>>;

struct Accelerator {
  c10::DeviceType device = c10::kCUDA;
  int64_t processors = 1;

  // Null where only LibTorch's kernels are to run.
  std::function<void(const KernelLaunch&, std::span<const std::byte> arguments)> launch{};

  // Calls each stretch, and records its work without doing it. Each result does that work, on the same memory, and they
  // must be called in the same order. A stretch may not wait for the device, or read host memory that changes.
  std::function<Stretches(const Stretches&)> capture{};

  // Those that have run only in the emulator, and wait for train.fused_kernels to be true.
  bool takes_untried_paths = true;
};

inline Accelerator& accelerator() {
  static Accelerator only;
  return only;
}

inline bool is_accelerator(c10::Device device) { return device.type() == accelerator().device; }
inline bool has_gpu_kernels(c10::Device device) { return is_accelerator(device) && accelerator().launch; }
inline bool takes_untried_paths(c10::Device device) {
  return has_gpu_kernels(device) && accelerator().takes_untried_paths;
}

template <class Arguments>
void launch(const KernelLaunch& kernel, const Arguments& arguments) {
  accelerator().launch(kernel, std::as_bytes(std::span(&arguments, 1)));
}

}  // namespace core
