#include "core/config/methods/shared.hpp"

namespace core {

MethodSpec swav_spec() {
  MethodSpec spec;
  spec.about = "Each view predicts the cluster assignments of the first two.";
  spec.keys = {
      temperature_knob("temperature", "0.1", "Divides the prototype scores before their softmax."),
      temperature_knob("sinkhorn_epsilon", "0.05", "Sinkhorn-Knopp's entropy weight. Lower gives harder assignments."),
      with_help(count("sinkhorn_rounds", "3", 1, 1000), "The number of Sinkhorn-Knopp iterations."),
      fixed(count("queue_size", "0", 0, 1 << 20),
            "How many earlier images are assigned along with the batch. Their embeddings are the buffer `head.queue`."),
      with_help(count("queue_start", "0", 0, 1e15), "The number of updates after which the queue is used.")};
  add_prototypes(spec, "300");
  add_projection_head(spec, "512", "128");
  spec.default_views = kMultiCrop;
  spec.most_views = kMostViews;
  return spec;
}

}  // namespace core
