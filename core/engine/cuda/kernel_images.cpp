#include "core/engine/cuda/kernel_images.hpp"

#include <c10/cuda/CUDAException.h>
#include <c10/cuda/CUDAStream.h>
#include <cuda.h>

#include <map>

#include "core/base/problems.hpp"
#include "core/engine/cuda/accelerator.hpp"

namespace core {
namespace {

constexpr int kMostSharedBytes = 99 << 10;  // what every GPU from 8.0 on gives a block
constexpr int kFreeSharedBytes = 48 << 10;  // without being asked

std::vector<KernelImage>& kernel_images() {
  static std::vector<KernelImage> all;
  return all;
}

// The driver is not linked, so that the engine also loads on a machine without one.
template <class Function>
Function* from_driver(const char* name) {
  void* address = nullptr;
  C10_CUDA_CHECK(cudaGetDriverEntryPointByVersion(name, &address, 12000, cudaEnableDefault, nullptr));
  return reinterpret_cast<Function*>(address);
}

class KernelModules {
 public:
  // Throws if the driver cannot load them for this GPU.
  explicit KernelModules(int generation) : generation_(generation <= 9 ? generation : 0) {
    find({"list_copy", c10::kFloat, {}, {}});
  }

  void operator()(const KernelLaunch& kernel, std::span<const std::byte> arguments) {
    CUfunction& function = functions_[{kernel.name, kernel.type}];
    if (function == nullptr) function = find(kernel);
    if (kernel.shared_bytes > kFreeSharedBytes)
      check(set_attribute_(function, CU_FUNC_ATTRIBUTE_MAX_DYNAMIC_SHARED_SIZE_BYTES, kMostSharedBytes), kernel);
    void* only = const_cast<std::byte*>(arguments.data());
    check(launch_(function, kernel.grid.x, kernel.grid.y, kernel.grid.z, kernel.block.x, kernel.block.y, kernel.block.z,
                  kernel.shared_bytes, c10::cuda::getCurrentCUDAStream().stream(), &only, nullptr),
          kernel);
  }

 private:
  CUfunction find(const KernelLaunch& kernel) {
    const int element = kernel.type == c10::kFloat ? 0 : (kernel.type == c10::kBFloat16 ? 1 : 2);
    for (const KernelImage& image : kernel_images()) {
      if (image.element != element || image.generation != generation_) continue;
      CUmodule& module = modules_[image.code];
      if (module == nullptr) check(load_(&module, image.code), kernel);
      if (CUfunction function = nullptr; get_function_(&function, module, kernel.name) == CUDA_SUCCESS) return function;
    }
    throw std::logic_error(std::string("there is no kernel ") + kernel.name + " for " + c10::toString(kernel.type));
  }

  void check(CUresult result, const KernelLaunch& kernel) const {
    if (result == CUDA_SUCCESS) return;
    const char* cause = "unknown error";
    describe_(result, &cause);
    throw std::runtime_error(std::string("the GPU kernel ") + kernel.name + " could not be started: " + cause);
  }

  int generation_;
  std::map<const char*, CUmodule> modules_;
  std::map<std::pair<std::string_view, c10::ScalarType>, CUfunction> functions_;
  decltype(&cuModuleLoadData) load_ = from_driver<decltype(cuModuleLoadData)>("cuModuleLoadData");
  decltype(&cuModuleGetFunction) get_function_ = from_driver<decltype(cuModuleGetFunction)>("cuModuleGetFunction");
  decltype(&cuFuncSetAttribute) set_attribute_ = from_driver<decltype(cuFuncSetAttribute)>("cuFuncSetAttribute");
  decltype(&cuLaunchKernel) launch_ = from_driver<decltype(cuLaunchKernel)>("cuLaunchKernel");
  decltype(&cuGetErrorString) describe_ = from_driver<decltype(cuGetErrorString)>("cuGetErrorString");
};

}  // namespace

bool add_kernel_images(std::initializer_list<KernelImage> images) {
  kernel_images().insert(kernel_images().end(), images);
  return true;
}

void load_kernels(int generation, Accelerator& accelerator) {
  static const std::shared_ptr<KernelModules> modules = [generation]() -> std::shared_ptr<KernelModules> {
    try {
      return std::make_shared<KernelModules>(generation);
    } catch (const std::runtime_error& error) {
      tell(std::string("warning: LibTorch's kernels run in place of the fused ones, since ") + error.what());
      return nullptr;
    }
  }();
  if (modules) accelerator.launch = std::ref(*modules);
}

}  // namespace core
