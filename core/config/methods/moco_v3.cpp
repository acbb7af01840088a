#include "core/config/methods/shared.hpp"

namespace core {

MethodSpec moco_v3_spec() {
  MethodSpec spec;
  spec.about = "Contrastive, with an EMA teacher and a predictor, and without a queue.";
  spec.keys = {temperature_knob("temperature", "0.2", "Divides the cosine similarities in the InfoNCE loss.")};
  add_predictor(spec, "512");
  add_projection_head(spec, "512", "128");
  add_teacher(spec);
  spec.default_views = kOneSolarized;
  return spec;
}

}  // namespace core
