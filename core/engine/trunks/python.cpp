// A trunk that Python runs: what a user's factory gives, or a model of timm.
#include <ATen/ops/linspace.h>

#include "core/engine/python/python_module.hpp"
#include "core/engine/trunks/trunk.hpp"

namespace core {

Trunk make_python(const Component& trunk, const Scope& scope, const TrunkInput& input) {
  const Options& options = trunk.options;
  Json request = {{"do", "build_trunk"}, {"channels_last", options.flag("channels_last")}};
  if (trunk.name == "timm") {
    // An EMA teacher starts as a copy of its student.
    request.update({{"model", options.text("model")},
                    {"pretrained", options.flag("pretrained") && !scope.name.starts_with("teacher.")}});
  }
  const Shape shape = {2, input.channels, input.image_size, input.image_size};
  const Tensor images = at::linspace(-1, 1, c10::multiply_integers(shape), scope.registry.device()).view(shape);
  const auto module = std::make_shared<PythonModule>(scope, trunk, request, images.to(input.type));
  Trunk built{module, module->facts().at("features")};
  if (!module->facts().at("has_patches")) return built;
  built.dense = [module](const Tensor& batch, Pass& pass) {
    auto [features, patches] = module->with_patches(batch, pass);
    return DenseFeatures{std::move(features), std::move(patches)};
  };
  return built;
}

}  // namespace core
