#include "core/config/methods/shared.hpp"

namespace core {

MethodSpec ijepa_spec() {
  MethodSpec spec;
  spec.about = "Predicts an EMA teacher's tokens for blocks of patches from the other patches. It needs a ViT.";
  spec.keys = {
      with_help(count("targets", "4", 1, 16), "The number of blocks that are predicted."),
      with_help(numbers("target_scale", "0.15, 0.2", 0, 1, 2), "The range of the fraction of the patches in each."),
      fixed(width("predictor_width", "128"), "The embedding size of the predictor."),
      fixed(count("predictor_depth", "2", 1, 64), "The number of its transformer blocks."),
      fixed(count("predictor_heads", "4", 1, 256), "The number of its attention heads.")};
  spec.check_keys = [](const Component& ijepa, Problems& problems) {
    check_heads(ijepa, "predictor_", problems);
    check_rises(ijepa, "target_scale", problems);
  };
  spec.tensors = {{"head.embed", "The linear layer from the trunk's width to the predictor's."},
                  {"head.mask", "Adds the learned mask token to the positions of a block's patches."},
                  {"head.blocks", "The predictor's transformer blocks."},
                  {"head.norm", "The predictor's final LayerNorm."},
                  {"head.predict", "The linear layer back to the trunk's width."}};
  add_update_counter(spec);
  add_teacher(spec);
  spec.default_views = "[[resized_crop, flip, normalize]]";
  spec.least_views = 1;
  spec.most_views = kMostViews;
  spec.defaults = "{trunk: {name: vit_tiny, pool: mean}, optimizer: {name: adamw, lr: 1e-3, weight_decay: 0.04}}";
  spec.least_patches = 2;
  spec.fits_graphs = false;
  return spec;
}

}  // namespace core
