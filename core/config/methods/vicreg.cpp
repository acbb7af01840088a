#include "core/config/methods/shared.hpp"

namespace core {

MethodSpec vicreg_spec() {
  MethodSpec spec;
  spec.about = "Pulls the two views together, while keeping the dimensions varied and decorrelated.";
  spec.keys = {
      weight_knob("invariance_weight", "25", "Weights the mean squared error between the two embeddings."),
      weight_knob("variance_weight", "25", "Weights the term that keeps each standard deviation at 1 or more."),
      weight_knob("covariance_weight", "1", "Weights the term that decorrelates the dimensions.")};
  add_projection_head(spec, "512", "512");
  spec.keys.push_back(fixed(count("head_layers", "3", 1, 8), "The number of the projection head's linear layers."));
  spec.default_views = kOneSolarized;
  return spec;
}

}  // namespace core
