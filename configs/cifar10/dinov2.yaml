# A starting point, which follows no published recipe for this data.
extends: base.yaml
method:
  name: dinov2
  prototypes: 4096
  hidden_size: 2048
  output_size: 256
  teacher_momentum: 0.996
trunk: {name: vit_small, patch_size: 4, small_stem: null, drop_path: 0.1}
optimizer: {name: adamw, lr: 5e-4, weight_decay: 0.04}
plugins:
  teacher: {use: schedule, knob: teacher_pace, end_factor: 0}
  grad_clip: {max_norm: 3}
