# DINOv2's default settings, for a ViT-small and batches of 256. Its epochs are of 1,250 steps.
# It differs in two ways: drop_path rises to 0.3 over the blocks, and the trunk and heads are clipped together.
extends: base.yaml
method:
  name: dinov2
  prototypes: 65536
  hidden_size: 2048
  output_size: 256
  teacher_momentum: 0.992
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
trunk: {name: vit_small, patch_size: 16, layer_scale: 1e-5, drop_path: 0.3}
optimizer: {name: adamw, lr: 2e-3, weight_decay: 0.04, layer_decay: 0.9}   # 4e-3 for 1,024 images
modules: {trunk.patch_embed: {lr_scale: 0.2}}
train: {max_steps: 125000}
plugins:
  lr_schedule: {end_factor: 5e-4}
  teacher: {use: schedule, knob: teacher_pace, end_factor: 0}
  decay: {use: schedule, knob: weight_decay, end_factor: 10}
  sharpness: {use: schedule, knob: teacher_temperature, curve: linear, end_factor: 1.75, end_at: 0.3}
  freeze: {parameters: parameters.prototypes.*, until_step: 1250}
  grad_clip: {max_norm: 3}
