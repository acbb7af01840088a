#include "core/config/methods/shared.hpp"

namespace core {

MethodSpec byol_spec() {
  MethodSpec spec;
  spec.about = "Each view predicts an EMA teacher's embedding of the other.";
  add_predictor(spec, "512");
  add_projection_head(spec, "512", "128");
  add_teacher(spec);
  spec.default_views = kOneSolarized;
  return spec;
}

}  // namespace core
