#include "core/config/methods/shared.hpp"

namespace core {

MethodSpec supervised_spec() {
  MethodSpec spec;
  spec.about = "Predicts the images' labels with a linear head, to fine-tune a trunk.";
  spec.keys = {
      knob(number("label_smoothing", "0.1", 0, 1), "The share of each target that is spread over all classes.")};
  spec.default_views = "[[resized_crop, flip, normalize]]";
  spec.least_views = 1;
  spec.most_views = kMostViews;
  spec.needs_labels = true;
  return spec;
}

}  // namespace core
