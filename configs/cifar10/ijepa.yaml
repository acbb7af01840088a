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
      - normalize: {mean: [0.4914, 0.4822, 0.4465], std: [0.247, 0.243, 0.261]}
trunk: {name: vit_small, patch_size: 4, small_stem: null}
optimizer: {name: adamw, lr: 5e-4, weight_decay: 0.04}
plugins:
  teacher: {use: schedule, knob: teacher_pace, curve: linear, end_factor: 0}
