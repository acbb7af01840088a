#include "core/config/methods/shared.hpp"

namespace core {

MethodSpec distill_spec() {
  MethodSpec spec;
  spec.about = "Matches the features of a frozen teacher, which may be any trunk.";
  spec.keys = {
      weight_knob("feature_weight", "1", "Weights the mean squared error of the features."),
      weight_knob("patch_weight", "1", "Weights that of the patches' features. At 0 there is no `patch_head`.")};
  spec.tensors = {{"patch_head", "The linear layer from the student's patches to the teacher's."},
                  {"frozen_teacher", "The teacher. Its weights are among the buffers, as `buffers.frozen_teacher.*`."}};
  spec.default_views = "[[resized_crop, flip, normalize]]";
  spec.least_views = 1;
  spec.most_views = kMostViews;
  spec.has_frozen_teacher = true;
  return spec;
}

}  // namespace core
