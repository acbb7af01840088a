#include "core/config/methods/shared.hpp"

namespace core {

MethodSpec simsiam_spec() {
  MethodSpec spec;
  spec.about = "Each view predicts the other's embedding, with a stop-gradient and no teacher.";
  add_predictor(spec, "128");
  add_projection_head(spec, "512", "512");
  spec.default_views = kTwoViews;
  return spec;
}

}  // namespace core
