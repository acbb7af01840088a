// The one file that needs autograd's headers, which are slow to compile.
#include <c10/core/AutogradState.h>
#include <torch/csrc/autograd/autograd.h>
#include <torch/csrc/autograd/custom_function.h>

#include "core/engine/base/tensor.hpp"

namespace core {
namespace {

struct CustomBackward : torch::autograd::Function<CustomBackward> {
  struct Held : torch::CustomClassHolder {
    Tensors results;
    std::vector<size_t> defined;  // of the inputs
    std::function<Tensors(const Tensors&)> derivative;
  };

  static Tensors forward(torch::autograd::AutogradContext* context, at::TensorList /*inputs*/,
                         const c10::intrusive_ptr<Held>& held) {
    context->saved_data["held"] = c10::IValue::make_capsule(held);
    context->set_materialize_grads(held->results.size() == 1);
    return std::exchange(held->results, {});
  }

  static Tensors backward(torch::autograd::AutogradContext* context, const Tensors& gradients) {
    const auto held = c10::static_intrusive_pointer_cast<Held>(context->saved_data.at("held").toCapsule());
    Tensors found = std::exchange(held->derivative, nullptr)(gradients);
    Tensors results;
    for (const size_t input : held->defined) results.push_back(std::move(found.at(input)));
    results.emplace_back();  // for `held`
    return results;
  }
};

// For a GPU autograd would hand the work to a thread of its own, and sleep until that is done.
class OnThisThread {
 public:
  OnThisThread() { c10::AutogradState::get_tls_state().set_multithreading_enabled(false); }
  OnThisThread(const OnThisThread&) = delete;
  OnThisThread& operator=(const OnThisThread&) = delete;
  ~OnThisThread() { c10::AutogradState::get_tls_state().set_multithreading_enabled(before_); }

 private:
  bool before_ = c10::AutogradState::get_tls_state().get_multithreading_enabled();
};

}  // namespace

Tensors with_derivatives(Tensors results, const Tensors& inputs, std::function<Tensors(const Tensors&)> derivative) {
  const auto held = c10::make_intrusive<CustomBackward::Held>();
  held->results = std::move(results);
  held->derivative = std::move(derivative);
  Tensors defined;
  for (size_t i = 0; i < inputs.size(); ++i) {
    if (!inputs[i].defined()) continue;
    held->defined.push_back(i);
    defined.push_back(inputs[i]);
  }
  return CustomBackward::apply(at::TensorList(defined), held);
}

Tensor with_derivative(Tensor result, const Tensors& inputs, Derivative derivative) {
  const auto of_one = [derivative = std::move(derivative)](const Tensors& gradients) {
    return derivative(gradients[0]);
  };
  return with_derivatives({std::move(result)}, inputs, of_one).front();
}

void run_backward(const Tensors& roots, const Tensors& gradients) {
  const OnThisThread here;
  torch::autograd::backward(roots, gradients);
}

Tensors gradients_of(const Tensor& number, const Tensors& inputs) {
  const OnThisThread here;
  return torch::autograd::grad({number}, inputs, {}, /*retain_graph=*/false, /*create_graph=*/false,
                               /*allow_unused=*/true);
}

}  // namespace core
