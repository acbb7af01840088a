# A starting point, which follows no published recipe for this data.
extends: base.yaml
method:
  name: distill
  teacher: {weights: "hf:facebook/dinov2-small", image_size: 112}
  views:
    - - resized_crop: {scale: [0.14, 1]}
      - flip
      - normalize: {mean: [0.4914, 0.4822, 0.4465], std: [0.247, 0.243, 0.261]}
optimizer: {name: adamw, lr: 5e-4, weight_decay: 0.04}
