#include "core/engine/trunks/trunk.hpp"

#include <ATen/ops/arange.h>
#include <ATen/ops/cat.h>

#include "core/engine/nn/layers.hpp"
#include "core/engine/nn/transformer.hpp"

namespace core {

Tensor VitStages::keep_patches(const Tensor& tokens, const Tensor& places, Pass& pass) const {
  const Tensor order = at::cat({at::arange(prefix, places.options()).expand({places.size(0), -1}), places + prefix}, 1);
  if (pass.rotation.defined()) pass.rotation = pick(pass.rotation.expand({places.size(0), -1, -1}), order);
  return pick(tokens, order);
}

Trunk pooled_trunk(const Scope& scope, std::vector<Layer> layers, const Layer& pool, int64_t features) {
  const auto dense = [layers, pool, id = scope.id](const Tensor& images, Pass& pass) {
    Tensor map = images;
    for (const Layer& layer : layers) map = (*layer)(map, pass);
    DenseFeatures result{(*pool)(map, pass), map.permute({0, 2, 3, 1})};
    pass.keep(id, result.features);
    return result;
  };
  layers.push_back(pool);
  return {sequence(scope, std::move(layers)), features, dense};
}

PatchFeatures patch_features(const Trunk& trunk, const Tensor& images, bool with_attention, Pass& pass) {
  if (!trunk.dense) return {};
  if (with_attention && trunk.last_attention) pass.activations.try_emplace(*trunk.last_attention);
  const auto [features, patches] = trunk.dense(images, pass);
  PatchFeatures result{patches.size(1), patches.size(2), host_floats(pass.collectives().read(features)),
                       host_floats(patches)};
  if (with_attention && trunk.last_attention && trunk.stages) {
    const Tensor map = pass.activations.at(*trunk.last_attention).front();  // [images, heads, queries, keys]
    result.attention = host_floats(map.select(2, 0).mean(1).slice(1, trunk.stages->prefix));
  }
  return result;
}

}  // namespace core
