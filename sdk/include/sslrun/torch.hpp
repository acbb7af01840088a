// For hooks that want LibTorch. Include it before SSLRUN_HOOK, and build against the LibTorch that ssl-run was built
// with. Its version goes into the manifest, and a host with another one refuses the hook at start-up.
#pragma once

#include <ATen/core/Tensor.h>
#include <ATen/ops/from_blob.h>
#include <torch/version.h>

#include <sslrun/hook.hpp>

#undef SSLRUN_P_LIBRARIES
#define SSLRUN_P_LIBRARIES {"!libtorch", SSLRUN_P_QUOTE(TORCH_VERSION_MAJOR) "." SSLRUN_P_QUOTE(TORCH_VERSION_MINOR)},

namespace sslrun {

// Shares the tensor's memory, so it too is borrowed until the handler returns; clone it to keep it. Write to it only if
// it came from a mutable selection. It is not part of the run's autograd graph: give gradients to host.add_loss.
inline at::Tensor to_torch(const Tensor& tensor) {
  const DLTensor& dl = tensor.raw().dl;
  const auto rank = static_cast<size_t>(dl.ndim);
  at::TensorOptions options(dl.dtype.code == kDLFloat ? at::kFloat : at::kLong);
  if (dl.device.device_type == kDLCUDA)
    options = options.device(at::kCUDA, static_cast<at::DeviceIndex>(dl.device.device_id));
  return at::from_blob(dl.data, {dl.shape, rank}, {dl.strides, rank}, options);
}

}  // namespace sslrun
