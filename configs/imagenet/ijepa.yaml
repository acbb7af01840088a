# A starting point, which follows no published recipe for this data.
extends: base.yaml
method:
  name: ijepa
  predictor_width: 192
  predictor_depth: 6
  predictor_heads: 6
  teacher_momentum: 0.996
  views:
    - - resized_crop: {scale: [0.3, 1]}
      - flip
      - normalize: {mean: [0.485, 0.456, 0.406], std: [0.229, 0.224, 0.225]}
trunk: {name: vit_small, patch_size: 16}
optimizer: {name: adamw, lr: 5e-4, weight_decay: 0.04}
plugins:
  teacher: {use: schedule, knob: teacher_pace, curve: linear, end_factor: 0}
