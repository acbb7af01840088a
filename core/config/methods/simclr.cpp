#include "core/config/methods/shared.hpp"

namespace core {

MethodSpec simclr_spec() {
  MethodSpec spec;
  spec.about = "Contrastive: each view must identify the other view of its image among all views in the batch.";
  spec.keys = {temperature_knob("temperature", "0.1", "Divides the cosine similarities in the NT-Xent loss.")};
  add_projection_head(spec, "256", "128");
  spec.default_views = kTwoViews;
  return spec;
}

}  // namespace core
