# DINO with a ViT-small/16 on a folder of JPEGs, with the paper's head and its two large and six small views.
extends: base.yaml
method:
  name: dino
  temperature: 0.1
  teacher_temperature: 0.04
  teacher_momentum: 0.996
  hidden_size: 2048
  output_size: 256
  prototypes: 65536
  batch_norm: false
  views:
    - - &large {resized_crop: {scale: [0.4, 1], interpolation: bicubic}}
      - flip
      - &jitter {color_jitter: {p: 0.8, brightness: 0.4, contrast: 0.4, saturation: 0.2, hue: 0.1}}
      - grayscale
      - blur: {p: 1}
      - &normalize {normalize: {mean: [0.485, 0.456, 0.406], std: [0.229, 0.224, 0.225]}}
    - [*large, flip, *jitter, grayscale, {blur: {p: 0.1}}, {solarize: {p: 0.2}}, *normalize]
    - repeat: 6
      size: 96
      operations: [{resized_crop: {scale: [0.05, 0.4], interpolation: bicubic}}, flip, *jitter, grayscale, {blur: {p: 0.5}}, *normalize]
trunk: {name: vit_small, patch_size: 16}
train: {batch_size: 64}
