# MAE with a ViT-base/16 on a folder of JPEGs, with the paper's decoder and view.
extends: base.yaml
method:
  name: mae
  mask_ratio: 0.75
  normalize_pixels: true
  decoder_width: 512
  decoder_depth: 8
  decoder_heads: 16
  views:
    - - resized_crop: {scale: [0.2, 1], interpolation: bicubic}
      - flip
      - normalize: {mean: [0.485, 0.456, 0.406], std: [0.229, 0.224, 0.225]}
trunk: {name: vit_base, patch_size: 16}
train: {batch_size: 256}
