// DINOv2: DINO's loss on the views, iBOT's on hidden patches, and KoLeo, which spreads the features out.
#include "core/engine/methods/self_distillation.hpp"

namespace core {

std::unique_ptr<Method> make_dinov2(const Options& options, const Scope& head, const Trunk& trunk,
                                    const Task& /*task*/) {
  return self_distillation(
      options, head, trunk,
      {.has_gains = true,
       .has_patch_head = options.flag("separate_heads"),
       .sinkhorn_rounds = options.text("centering") == "sinkhorn" ? options.integer("sinkhorn_rounds") : 0,
       .has_koleo = true});
}

}  // namespace core
