#include "core/config/methods/shared.hpp"

namespace core {

MethodSpec mae_spec() {
  MethodSpec spec;
  spec.about = "Reconstructs masked patches. It needs a ViT.";
  spec.keys = {
      with_help(number("mask_ratio", "0.75", 0.01, 0.99), "The fraction of each view's patches that is masked."),
      with_help(flag("normalize_pixels", true),
                "Whether each target patch is standardised by its own mean and variance."),
      fixed(width("decoder_width", "128"), "The embedding size of the decoder."),
      fixed(count("decoder_depth", "2", 1, 64), "The number of its transformer blocks."),
      fixed(count("decoder_heads", "4", 1, 256), "The number of its attention heads.")};
  spec.check_keys = [](const Component& mae, Problems& problems) { check_heads(mae, "decoder_", problems); };
  spec.tensors = {{"head.embed", "The linear layer from the trunk's width to the decoder's."},
                  {"head.mask", "Adds the learned mask token to the positions of the masked patches."},
                  {"head.blocks", "The decoder's transformer blocks."},
                  {"head.norm", "The decoder's final LayerNorm."},
                  {"head.predict", "The linear layer that outputs each patch's pixels."}};
  spec.default_views = "[[resized_crop, flip, normalize]]";
  spec.least_views = 1;
  spec.most_views = kMostViews;
  spec.defaults =
      "{trunk: {name: vit_tiny}, optimizer: {name: adamw, lr: 1e-3, weight_decay: 0.05, betas: [0.9, 0.95]}}";
  spec.least_patches = 2;  // some must be left to see when others are masked
  return spec;
}

}  // namespace core
