#include "core/config/methods/shared.hpp"

namespace core {

MethodSpec deepcluster_v2_spec() {
  MethodSpec spec;
  spec.about = "Each view predicts the cluster that k-means has put its image in.";
  spec.keys = {temperature_knob("temperature", "0.1", "Divides the cosines with the centres before their softmax."),
               fixed(count("prototypes", "300", 2, 1 << 20), "The number of centres in each clustering."),
               fixed(count("clusterings", "3", 1, 64), "The number of clusterings, each from other first centres."),
               with_help(count("kmeans_rounds", "10", 1, 1000), "The number of k-means iterations."),
               with_help(choice("first_epoch", {"train", "remember"}),
                         "Whether an image is trained on when it is first seen, or only its embedding is kept.")};
  spec.tensors = {{"head.centers", "A buffer: the centres of each clustering."},
                  {"head.memory", "A buffer: the embedding that each training image's first view last had."}};
  add_update_counter(spec);
  add_projection_head(spec, "512", "128");
  spec.default_views = kTwoViews;
  spec.most_views = kMostViews;
  return spec;
}

}  // namespace core
