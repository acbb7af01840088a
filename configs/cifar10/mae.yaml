extends: base.yaml
method:
  name: mae
  decoder_width: 512
  decoder_depth: 8
  decoder_heads: 16
  views:
    - - resized_crop: {scale: [0.08, 1], interpolation: bicubic}
      - flip
      - normalize: {mean: [0.4914, 0.4822, 0.4465], std: [0.247, 0.243, 0.261]}
trunk: {name: vit_small, patch_size: 4, small_stem: null}
optimizer: {name: adamw, lr: 2e-4, weight_decay: 0.05, decay_biases_and_norms: true}
