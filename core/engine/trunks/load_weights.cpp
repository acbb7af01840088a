#include "core/engine/trunks/load_weights.hpp"

#include <ATen/ops/empty.h>

#include <cmath>
#include <cstring>

#include "core/engine/base/registry.hpp"
#include "core/engine/nn/transformer.hpp"

namespace core {
namespace {

// A copy, since the file's bytes need not be aligned.
Tensor tensor_of(const StoredTensor& stored) {
  static const std::map<std::string, at::ScalarType> types = {
      {"F64", at::kDouble}, {"F32", at::kFloat}, {"F16", at::kHalf}, {"BF16", at::kBFloat16}, {"I64", at::kLong}};
  const Tensor tensor = at::empty(stored.shape, types.at(stored.type));
  std::memcpy(tensor.data_ptr(), stored.bytes.data(), stored.bytes.size());
  return tensor.is_floating_point() ? tensor.to(at::kFloat) : tensor;
}

}  // namespace

Layout layout_in(const Scope& trunk) {
  const std::string prefix = trunk.name + ".";
  Layout layout;
  const auto add = [&](const std::string& name, const Shape& shape) {
    if (name.starts_with(prefix)) layout[name.substr(prefix.size())] = shape;
  };
  for (const StoredWeight& weight : trunk.registry.weights()) add(weight.name, weight.shape);
  for (const auto& [name, buffer] : trunk.registry.buffers()) add(name, buffer.sizes().vec());
  return layout;
}

void load_weights(const Weights& weights, const Scope& trunk) {
  const Layout layout = layout_in(trunk);
  check_weights(weights, layout);
  Names not_finite;
  for (const auto& [name, shape] : layout) {
    if (!weights.tensors.contains(name)) continue;
    Tensor value = tensor_of(weights.tensors.at(name));
    if (!is_finite(view_of(value))) not_finite.push_back(name);
    if (value.sizes() != shape) value = resized_positions(value.to(at::kFloat), std::llround(std::sqrt(shape[1] - 1)));
    trunk.registry.assign(trunk.name + "." + name, value);
  }
  if (not_finite.empty()) return;
  throw Refusal(Problem{weights.subject + " has values that are not finite in " + listed(not_finite),
                        "use weights from before their run diverged"});
}

}  // namespace core
