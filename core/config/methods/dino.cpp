#include "core/config/methods/shared.hpp"

namespace core {

MethodSpec dino_spec() {
  MethodSpec spec;
  spec.about = "Self-distillation: each view predicts an EMA teacher's distribution over prototypes.";
  spec.keys = {temperature_knob("temperature", "0.1", "The temperature of the student's softmax."),
               temperature_knob("teacher_temperature", "0.04", "That of the teacher's. Lower gives sharper targets."),
               knob(number("center_momentum", "0.9", 0, 1), "The EMA momentum of the centre of the teacher's scores.")};
  spec.tensors = {
      {"head.center", "A buffer: the running mean of the teacher's scores, which is subtracted from them."}};
  add_prototypes(spec, "1024");
  add_projection_head(spec, "512", "128");
  add_teacher(spec);
  spec.default_views = kMultiCrop;
  spec.most_views = kMostViews;
  return spec;
}

}  // namespace core
