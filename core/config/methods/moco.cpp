#include "core/config/methods/shared.hpp"

namespace core {

MethodSpec moco_spec() {
  MethodSpec spec;
  spec.about = "Contrastive, with an EMA teacher and a queue of negatives.";
  spec.keys = {temperature_knob("temperature", "0.1", "Divides the cosine similarities in the InfoNCE loss."),
               fixed(count("queue_size", "4096", 1, 1 << 20), "How many keys from earlier batches serve as negatives."),
               with_help(flag("symmetric", true), "Whether both views serve as queries, and not only the first.")};
  spec.tensors = {{"head.queue", "A buffer: the queue of keys, the newest first."}};
  add_projection_head(spec, "512", "128");
  add_teacher(spec);
  spec.default_views = kTwoViews;
  return spec;
}

}  // namespace core
