// Tensors for the tests that compare with plain LibTorch.
#pragma once

#include <gtest/gtest.h>

#include "core/engine/base/tensor.hpp"
#include "tests/engine/rig.hpp"

namespace core {

inline Tensor noise_tensor(const Shape& shape, unsigned seed) {
  std::vector<float> values = noise(TensorView{.shape = shape}.count(), seed);
  return at::from_blob(values.data(), shape).clone();
}

// A copy in doubles, at which a new graph starts.
inline Tensor exact(const Tensor& tensor) { return tensor.detach().to(at::kDouble).contiguous().requires_grad_(); }

// The error is relative to the norm of what was expected. A NaN is close to nothing.
inline testing::AssertionResult is_close(const Tensor& found, const Tensor& expected, double tolerance) {
  if (found.sizes() != expected.sizes()) {
    return testing::AssertionFailure() << "shape " << found.sizes() << ", expected " << expected.sizes();
  }
  const auto error = (found.to(at::kDouble) - expected).norm().item<double>();
  const auto size = expected.norm().item<double>();
  if (error <= tolerance * size) return testing::AssertionSuccess();
  return testing::AssertionFailure() << "off by " << error << " in " << size;
}

}  // namespace core
