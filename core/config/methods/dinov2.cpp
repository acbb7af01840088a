#include "core/config/methods/shared.hpp"

namespace core {

MethodSpec dinov2_spec() {
  MethodSpec spec = masked_self_distillation_spec();
  spec.about = "DINO on the views, iBOT on masked patches, and KoLeo. It needs a ViT.";
  spec.keys.insert(
      spec.keys.end(),
      {weight_knob("koleo_weight", "0.1", "Weights the term that pushes each feature from its nearest neighbour."),
       with_help(choice("centering", {"mean", "sinkhorn"}), "How the teacher's scores are spread over the prototypes."),
       with_help(count("sinkhorn_rounds", "3", 1, 1000), "The number of Sinkhorn-Knopp iterations.")});
  return spec;
}

}  // namespace core
