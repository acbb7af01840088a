#include "core/config/methods/shared.hpp"

namespace core {

MethodSpec barlow_twins_spec() {
  MethodSpec spec;
  spec.about = "Makes the cross-correlation matrix of the two views' embeddings the identity.";
  spec.keys = {
      weight_knob("invariance_weight", "1", "Weights the term that pulls the matrix's diagonal to 1."),
      weight_knob("redundancy_weight", "0.005", "Weights the term that pulls the rest to 0: the paper's lambda.")};
  add_projection_head(spec, "512", "512");
  spec.default_views = kOneSolarized;
  return spec;
}

}  // namespace core
