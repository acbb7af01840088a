# A starting point, which follows no published recipe for this data.
extends: base.yaml
method:
  name: ibot
  prototypes: 8192
  hidden_size: 2048
  output_size: 256
  teacher_momentum: 0.996
  views:
    - - &large {resized_crop: {scale: [0.32, 1], interpolation: bicubic}}
      - flip
      - &jitter {color_jitter: {saturation: 0.2}}
      - grayscale
      - blur: {p: 1}
      - &normalize {normalize: {mean: [0.485, 0.456, 0.406], std: [0.229, 0.224, 0.225]}}
    - [*large, flip, *jitter, grayscale, {blur: {p: 0.1}}, solarize, *normalize]
    - repeat: 8
      size: 96
      operations: [{resized_crop: {scale: [0.05, 0.32], interpolation: bicubic}}, flip, *jitter, grayscale, blur, *normalize]
trunk: {name: vit_small, patch_size: 16, drop_path: 0.1}
optimizer: {name: adamw, lr: 5e-4, weight_decay: 0.04}
plugins:
  teacher: {use: schedule, knob: teacher_pace, end_factor: 0}
  grad_clip: {max_norm: 3}
