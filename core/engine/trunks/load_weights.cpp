#include "core/engine/trunks/load_weights.hpp"

#include <ATen/ops/cat.h>
#include <ATen/ops/empty.h>
#include <ATen/ops/zeros.h>

#include <cmath>
#include <cstring>

#include "core/config/components.hpp"
#include "core/engine/base/registry.hpp"
#include "core/engine/nn/positions.hpp"
#include "core/model/weights_fit.hpp"

namespace core {
namespace {

// A copy, since the file's bytes need not be aligned.
Tensor tensor_of(const StoredTensor& stored) {
  Tensors parts;
  for (const StoredTensor& part : stored.parts) parts.push_back(tensor_of(part).reshape(-1));
  if (!parts.empty()) return at::cat(parts).view(stored.shape);
  if (stored.bytes.empty()) return at::zeros(stored.shape);
  static const std::map<std::string, at::ScalarType> types = {
      {"F64", at::kDouble}, {"F32", at::kFloat}, {"F16", at::kHalf}, {"BF16", at::kBFloat16}, {"I64", at::kLong}};
  const at::ScalarType type = types.at(stored.type);
  Tensor tensor = at::empty({static_cast<int64_t>(stored.bytes.size() / at::elementSize(type))}, type);
  std::memcpy(tensor.data_ptr(), stored.bytes.data(), tensor.nbytes());
  tensor =
      stored.strides.empty() ? tensor.view(stored.shape) : tensor.as_strided(stored.shape, stored.strides).contiguous();
  return tensor.is_floating_point() ? tensor.to(at::kFloat) : tensor;
}

// As timm does it. An image whose channels are all alike gives about what it did.
Tensor with_channels(const Tensor& weight, int64_t channels) {
  if (channels == 1) return weight.sum(1, true);
  const int64_t before = weight.size(1);
  return weight.repeat({1, (channels + before - 1) / before, 1, 1}).narrow(1, 0, channels) * before / channels;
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

void load_weights(const Weights& weights, const Component& config, const Scope& trunk) {
  const Layout layout = layout_in(trunk);
  check_weights(weights, layout, config);
  Names not_finite;
  for (const auto& [name, shape] : layout) {
    if (!weights.tensors.contains(name)) continue;
    Tensor value = tensor_of(weights.tensors.at(name));
    if (!is_finite(view_of(value))) not_finite.push_back(name);
    if (value.sizes() != shape && is_first_layer(name)) {
      value = with_channels(value.to(at::kFloat), shape[1]);
    } else if (value.sizes() != shape) {
      const int64_t side = std::llround(std::sqrt(shape[1] - 1));
      value = resized_positions(value.to(at::kFloat), side, side,
                                !find_spec(trunks(), config.name)->is_vit() || config.options.flag("antialias"));
    }
    trunk.registry.assign(trunk.name + "." + name, value);
  }
  if (not_finite.empty()) return;
  throw Refusal(Problem{weights.subject + " has values that are not finite in " + listed(not_finite),
                        "use weights from before their run diverged"});
}

}  // namespace core
