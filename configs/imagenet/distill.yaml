# A starting point, which follows no published recipe for this data.
extends: base.yaml
method:
  name: distill
  teacher: {weights: "hf:facebook/dinov2-small"}
  views:
    - - resized_crop: {scale: [0.14, 1]}
      - flip
      - normalize: {mean: [0.485, 0.456, 0.406], std: [0.229, 0.224, 0.225]}
optimizer: {name: adamw, lr: 5e-4, weight_decay: 0.04}
