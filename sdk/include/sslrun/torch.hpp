// For hooks that want LibTorch. Include it before SSLRUN_HOOK, and build with CMake's sslrun::torch or pkg-config's
// sslrun-torch. LibTorch's version goes into the manifest, and a host with another one refuses the hook at start-up.
//
// It gives at::Tensor, with its methods and operators. For a function such as at::linear, include <ATen/ops/linear.h>.
#pragma once

// A missing header ends the build at once, where #error would be followed by pages of others.
#if !__has_include(<torch/version.h>)
#include "LibTorch's headers are missing: build with sslrun::torch or sslrun-torch, and see the guide to LibTorch"
#endif

#include <torch/version.h>

#if defined(SSLRUN_P_TORCH_MAJOR) && \
    (SSLRUN_P_TORCH_MAJOR != TORCH_VERSION_MAJOR || SSLRUN_P_TORCH_MINOR != TORCH_VERSION_MINOR)
#include "these headers are of another LibTorch: use the version that ssl-run --version prints"
#endif

#include <ATen/core/Tensor.h>
#include <ATen/ops/from_blob.h>
#include <c10/core/InferenceMode.h>

// Without the macro, this header brings in every function of ATen, which takes much longer to compile.
#pragma push_macro("AT_PER_OPERATOR_HEADERS")
#undef AT_PER_OPERATOR_HEADERS
#define AT_PER_OPERATOR_HEADERS
#include <ATen/TensorOperators.h>
#pragma pop_macro("AT_PER_OPERATOR_HEADERS")

#include <algorithm>
#include <tuple>
#include <utility>

#include <sslrun/hook.hpp>

#undef SSLRUN_P_LIBRARIES
#define SSLRUN_P_LIBRARIES {"!libtorch", SSLRUN_P_QUOTE(TORCH_VERSION_MAJOR) "." SSLRUN_P_QUOTE(TORCH_VERSION_MINOR)},

namespace sslrun {

// Shares the tensor's memory, so it too is borrowed until the handler returns; clone it to keep it. Write to it only if
// it came from a mutable selection. It is not part of the run's autograd graph: for gradients, use add_term.
inline at::Tensor to_torch(const Tensor& tensor) {
  const DLTensor& dl = tensor.raw().dl;
  const auto rank = static_cast<size_t>(dl.ndim);
  at::TensorOptions options(dl.dtype.code == kDLFloat ? at::kFloat : at::kLong);
  if (dl.device.device_type == kDLCUDA)
    options = options.device(at::kCUDA, static_cast<at::DeviceIndex>(dl.device.device_id));
  // The device is named, since an empty shard has no address to tell it by.
  return at::for_blob(dl.data, {dl.shape, rank})
      .strides(at::IntArrayRef(dl.strides, rank))
      .options(options)
      .target_device(options.device())
      .make_tensor();
}

namespace detail {

// The host's tensors as the leaves of an autograd graph, which is one term's own.
class Leaves {
 public:
  at::Tensor track(const Tensor& source) {
    at::Tensor tensor = to_torch(source);
    if (tensor.is_floating_point()) {
      sources_.push_back(source);
      leaves_.push_back(tensor.requires_grad_());
    }
    return tensor;
  }

  at::Tensor track(const Tensors& selection) { return track(selection.one()); }

  std::vector<at::Tensor> track(const std::vector<Tensor>& sources) {
    std::vector<at::Tensor> tensors;
    tensors.reserve(sources.size());
    for (const Tensor& source : sources) tensors.push_back(track(source));
    return tensors;
  }

  // A rank holds all the columns of its own images, but only some rows of a sharded parameter, so no rank can work out
  // a term of both.
  void refuse_shards_with_images() const {
    const auto shard = std::ranges::find_if(
        sources_, [](const Tensor& each) { return !std::ranges::equal(each.shape(), each.whole_shape()); });
    const auto of_images = std::ranges::find_if(sources_, [](const Tensor& each) {
      return each.name().starts_with("outputs.") || each.name().starts_with("activations.");
    });
    if (shard == sources_.end() || of_images == sources_.end()) return;
    throw Error(c10::str("the term takes ", of_images->name(), " and a shard of ", shard->name(),
                         ", expected the whole of it; set shard: false for its module, under modules"));
  }

  void differentiate(const at::Tensor& term) const {
    if (!term.defined()) throw Error("the term is an undefined tensor, expected a scalar");
    if (term.numel() != 1)
      throw Error(c10::str("the term has the shape ", term.sizes(), ", expected a scalar; take its mean or its sum"));
    if (term.requires_grad() && !leaves_.empty()) term.backward({}, false, false, leaves_);
    if (std::ranges::none_of(leaves_, [](const at::Tensor& leaf) { return leaf.grad().defined(); })) {
      throw Error(
          "the term has no gradient for any of its tensors; compute it from the function's arguments, and not through "
          "detach, item, argmax or a comparison");
    }
  }

  // The host sums the values that it is given, so only the first gradient comes with the term's.
  void hand_over(const host::AddLoss& add_loss, double value) const {
    for (size_t i = 0; i < leaves_.size(); ++i) {
      const at::Tensor& leaf = leaves_[i];
      if (!leaf.grad().defined()) continue;
      std::vector<float> gradient(static_cast<size_t>(leaf.numel()));
      at::from_blob(gradient.data(), leaf.sizes(), leaf.strides(), at::kFloat).copy_(leaf.grad());
      add_loss(sources_[i], std::exchange(value, 0), gradient);
    }
  }

 private:
  std::vector<Tensor> sources_;
  std::vector<at::Tensor> leaves_;
};

}  // namespace detail

// In on_loss, adds the scalar `function(inputs...)` to the loss, with its gradients, and returns its value.
//
//   add_term(add_loss, [](const at::Tensor& x, const at::Tensor& w) { return x.mm(w.t()).square().mean(); },
//            features, weight);
//
// An input is a Tensor, or a selection of exactly one, which the function gets as an at::Tensor; or it is a std::vector
// of Tensor, which it gets as one of at::Tensor. It must not write to them. It runs with gradients on and autocast off.
//
// Integers, and tensors that the result does not depend on, get no gradient. Any other must be an output, an activation
// or a parameter, so detach the rest. Throws Error if the result is no scalar or has no gradient at all, if the inputs
// mix shards with outputs or activations, or if LibTorch fails.
template <class Function, class... Inputs>
double add_term(const host::AddLoss& add_loss, Function&& function, const Inputs&... inputs) {
  const c10::InferenceMode with_gradients(false);
  const c10::impl::ExcludeDispatchKeyGuard no_autocast(c10::autocast_dispatch_keyset);
  try {
    detail::Leaves leaves;
    const std::tuple arguments{leaves.track(inputs)...};
    leaves.refuse_shards_with_images();
    const at::Tensor term = std::apply(std::forward<Function>(function), arguments);
    leaves.differentiate(term);
    const auto value = term.item<double>();
    leaves.hand_over(add_loss, value);
    return value;
  } catch (const c10::Error& error) {
    throw Error(error.what_without_backtrace());
  }
}

}  // namespace sslrun
