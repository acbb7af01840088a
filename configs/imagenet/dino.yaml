extends: base.yaml
method:
  name: dino
  temperature: 0.1
  teacher_temperature: 0.04
  teacher_momentum: 0.996
  prototypes: 65536
  hidden_size: 2048
  output_size: 256
  batch_norm: false
  views:
    - - &large {resized_crop: {scale: [0.14, 1], interpolation: bicubic}}
      - flip
      - &jitter {color_jitter: {saturation: 0.2}}
      - grayscale
      - blur: {p: 1}
      - &normalize {normalize: {mean: [0.485, 0.456, 0.406], std: [0.229, 0.224, 0.225]}}
    - [*large, flip, *jitter, grayscale, {blur: {p: 0.1}}, solarize, *normalize]
    - repeat: 6
      size: 96
      operations: [{resized_crop: {scale: [0.05, 0.14], interpolation: bicubic}}, flip, *jitter, grayscale, blur, *normalize]
optimizer: {name: sgd, lr: 0.015, weight_decay: 1e-4}   # 0.03 for 256 images
train: {batch_size: 128}
plugins:
  teacher: {use: schedule, knob: teacher_pace, end_factor: 0}
  freeze: {parameters: parameters.prototypes.*, until_step: 10009}   # 1 epoch
  grad_clip: {max_norm: 3}
