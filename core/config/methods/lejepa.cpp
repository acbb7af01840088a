#include "core/config/methods/shared.hpp"

namespace core {

MethodSpec lejepa_spec() {
  MethodSpec spec;
  spec.about = "Pulls the views together, while keeping the embeddings normally distributed. It has no teacher.";
  spec.keys = {
      knob(number("sigreg_weight", "0.02", 0, 1), "SIGReg's share of the loss. The rest is the views' disagreement."),
      fixed(count("slices", "256", 1, 16384), "The number of random directions along which SIGReg looks.")};
  spec.tensors = {{"head.directions", "A buffer: the directions for the next update."}};
  add_update_counter(spec);
  add_projection_head(spec, "512", "32");
  spec.default_views = kTwoViews;
  spec.most_views = kMostViews;
  return spec;
}

}  // namespace core
