// Zeroes gradients where they are, through the driver if that is a GPU, and writes down where they were.
#include <dlfcn.h>

#include <algorithm>
#include <filesystem>
#include <fstream>

#include <sslrun/hook.hpp>

namespace {

void zero_on_gpu(const sslrun_tensor& tensor) {
  using Memset = int (*)(void* memory, unsigned value, size_t count, void* stream);
  static const auto set = reinterpret_cast<Memset>(dlsym(dlopen("libcuda.so.1", RTLD_NOW), "cuMemsetD32Async"));
  if (set == nullptr) throw sslrun::Error("the driver has no cuMemsetD32Async");
  const int status = set(tensor.dl.data, 0, static_cast<size_t>(tensor.count), tensor.stream);
  if (status != 0) throw sslrun::Error("cuMemsetD32Async gave " + std::to_string(status));
}

struct ZeroGradients {
  sslrun::MutableTensors gradients;

  void on_backward(const sslrun::Run& run) const {
    std::ofstream places(std::filesystem::path(run.out_dir) / "places.txt", std::ios::app);
    for (const sslrun::MutableTensor& tensor : gradients.edit()) {
      const bool is_on_gpu = tensor.raw().dl.device.device_type == kDLCUDA;
      places << (is_on_gpu ? "cuda\n" : "cpu\n");
      if (is_on_gpu) {
        zero_on_gpu(tensor.raw());
      } else {
        std::ranges::fill(tensor.mutable_floats(), 0.0F);
      }
    }
  }
};

}  // namespace

// clang-format off
SSLRUN_HOOK(ZeroGradients, "zero_gradients", "1.0.0", "Zeroes gradients in the device's own memory.",
            SSLRUN_OPTION(gradients, "gradients.head.*", ""), SSLRUN_DEVICES("cuda"), SSLRUN_ON(on_backward))
// clang-format on
