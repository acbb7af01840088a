#include "core/config/methods/shared.hpp"

namespace core {

MethodSpec nnclr_spec() {
  MethodSpec spec;
  spec.about = "Contrastive, with each embedding replaced by its nearest neighbour from earlier batches.";
  spec.keys = {
      temperature_knob("temperature", "0.2", "Divides the cosine similarities in the InfoNCE loss."),
      fixed(count("queue_size", "4096", 1, 1 << 20), "How many earlier embeddings the neighbours are found among.")};
  spec.tensors = {{"head.queue", "A buffer: the first view's embeddings, the newest first."}};
  add_predictor(spec, "512");
  add_projection_head(spec, "512", "128");
  spec.default_views = kTwoViews;
  return spec;
}

}  // namespace core
