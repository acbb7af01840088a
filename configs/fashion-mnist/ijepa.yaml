# With the default targets, crops and rate, a run this small gains nothing.
extends: base.yaml
method:
  name: ijepa
  targets: 2
  teacher_momentum: 0.996
  predictor_width: 32
  predictor_depth: 2
  predictor_heads: 2
  views: [[{resized_crop: {scale: [0.7, 1]}}, flip, normalize]]
trunk: {name: vit_tiny, patch_size: 4, width: 128, depth: 4, heads: 4}
optimizer: {lr: 5e-4}
train: {epochs: 4}
