extends: base.yaml
method:
  name: mae
  normalize_pixels: false
  decoder_width: 512
  decoder_depth: 8
  decoder_heads: 16
  views:
    - - resized_crop: {scale: [0.2, 1], interpolation: bicubic}
      - flip
      - normalize: {mean: [0.485, 0.456, 0.406], std: [0.229, 0.224, 0.225]}
trunk: {name: vit_base, patch_size: 16}
optimizer: {name: adamw, lr: 1.5e-4, weight_decay: 0.05, betas: [0.9, 0.95]}
plugins:
  lr_schedule: {warmup: 0.4}   # 40 epochs
