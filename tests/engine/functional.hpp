// Compares an operation with its plain form in doubles, forward and backward. CTest runs these tests once for each
// instruction set.
#pragma once

#include <ATen/Parallel.h>
#include <torch/csrc/autograd/autograd.h>

#include "core/engine/base/precision.hpp"
#include "core/engine/nn/functional.hpp"
#include "tests/engine/tensors.hpp"

namespace core {

using Operation = std::function<Tensor(const Tensors&)>;

constexpr std::array kTypes = {at::kFloat, at::kBFloat16, at::kHalf};

// Calls check(type) for each of the types, and then for float32 with its products in int16.
inline void also_in_int16(const std::vector<at::ScalarType>& types, const std::function<void(at::ScalarType)>& check) {
  for (const at::ScalarType type : types) check(type);
  SCOPED_TRACE("in int16");
  const Int16Mode mode(true);
  check(at::kFloat);
}

// One rounding to the type, or a sum's worth of them in floats.
inline double tolerance(at::ScalarType type) {
  if (type == at::kFloat) return Int16Mode::is_enabled() ? 1e-3 : 1e-5;
  return type == at::kHalf ? 1e-3 : 8e-3;
}

// Our kernels never round a weight's gradient.
inline double weight_tolerance(at::ScalarType type) {
  return tolerance(type == at::kBFloat16 && has_tiles<Bf16>(this_cpu().isa) ? at::kFloat : type);
}

// Floats that the type holds exactly.
inline Tensor rounded(const Tensor& tensor, at::ScalarType type) { return tensor.to(type).to(at::kFloat); }

// The result, and then the gradient of each input, which is zeros where there is none.
inline Tensors differentiate(const Operation& operation, const Tensors& inputs, at::ScalarType type) {
  const Tensor result = operation(inputs);
  const Tensor gradient = noise_tensor(result.sizes().vec(), 99).to(type).to(result.scalar_type());
  Tensors all = torch::autograd::grad({result}, inputs, {gradient}, false, false, /*allow_unused=*/true);
  for (size_t i = 0; i < all.size(); ++i) {
    if (!all[i].defined()) all[i] = inputs[i].new_zeros(inputs[i].sizes());
  }
  all.insert(all.begin(), result);
  return all;
}

// On one thread and on three. Gives the largest relative error of the result and of each gradient.
inline std::vector<double> expect_same(const Operation& fast, const Operation& plain, const Tensors& inputs,
                                       std::optional<at::ScalarType> result_type = {}) {
  const at::ScalarType type = result_type.value_or(inputs.front().scalar_type());
  Tensors exact_inputs;
  for (const Tensor& input : inputs) exact_inputs.push_back(exact(input.requires_grad_()));
  const Tensors expected = differentiate(plain, exact_inputs, type);
  std::vector<double> errors(expected.size());
  for (const int threads : {3, 1}) {
    at::set_num_threads(threads);
    const Tensors found = differentiate(fast, inputs, type);
    EXPECT_EQ(found.front().scalar_type(), type);
    for (size_t i = 0; i < found.size(); ++i) {
      const at::ScalarType own = found[i].scalar_type();
      EXPECT_TRUE(is_close(found[i], expected[i], std::max(tolerance(type), tolerance(own))))
          << type << inputs.front().sizes() << " result " << i << " on " << threads << " threads";
      errors[i] = std::max(errors[i], ((found[i] - expected[i]).norm() / expected[i].norm()).item<double>());
    }
  }
  return errors;
}

}  // namespace core
