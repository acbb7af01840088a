// The one file that needs autograd's headers, which are slow to compile.
#include <torch/csrc/autograd/autograd.h>
#include <torch/csrc/autograd/custom_function.h>

#include "core/engine/base/tensor.hpp"

namespace core {
namespace {

struct CustomBackward : torch::autograd::Function<CustomBackward> {
  struct Held : torch::CustomClassHolder {
    Tensor result;
    Derivative derivative;
  };

  static Tensor forward(torch::autograd::AutogradContext* context, at::TensorList /*inputs*/,
                        const c10::intrusive_ptr<Held>& held) {
    context->saved_data["held"] = c10::IValue::make_capsule(held);
    return std::move(held->result);
  }

  static Tensors backward(torch::autograd::AutogradContext* context, const Tensors& gradients) {
    const auto held = c10::static_intrusive_pointer_cast<Held>(context->saved_data.at("held").toCapsule());
    Tensors results = std::exchange(held->derivative, nullptr)(gradients.front());
    results.emplace_back();  // for `held`
    return results;
  }
};

}  // namespace

Tensor with_derivative(Tensor result, const Tensors& inputs, Derivative derivative) {
  const auto held = c10::make_intrusive<CustomBackward::Held>();
  held->result = std::move(result);
  held->derivative = std::move(derivative);
  return CustomBackward::apply(at::TensorList(inputs), held);
}

void run_backward(const Tensors& roots, const Tensors& gradients) { torch::autograd::backward(roots, gradients); }

Tensors gradients_of(const Tensor& number, const Tensors& inputs) {
  return torch::autograd::grad({number}, inputs, {}, /*retain_graph=*/false, /*create_graph=*/false,
                               /*allow_unused=*/true);
}

}  // namespace core
