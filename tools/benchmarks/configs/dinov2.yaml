# DINOv2 with a ViT-small/14 on a folder of JPEGs, with the paper's head, its masks, and its two large and eight small views.
data: {image_size: 224, channels: 3}

method:
  name: dinov2
  teacher_momentum: 0.992
  hidden_size: 2048
  output_size: 256
  prototypes: 65536
  views:
    - - &large {resized_crop: {scale: [0.32, 1], interpolation: bicubic}}
      - flip
      - &jitter {color_jitter: {p: 0.8, brightness: 0.4, contrast: 0.4, saturation: 0.2, hue: 0.1}}
      - grayscale
      - blur: {p: 1}
      - &normalize {normalize: {mean: [0.485, 0.456, 0.406], std: [0.229, 0.224, 0.225]}}
    - [*large, flip, *jitter, grayscale, {blur: {p: 0.1}}, {solarize: {p: 0.2}}, *normalize]
    - repeat: 8
      size: 98
      operations: [{resized_crop: {scale: [0.05, 0.32], interpolation: bicubic}}, flip, *jitter, grayscale, {blur: {p: 0.5}}, *normalize]

trunk: {name: vit_small, patch_size: 14, layer_scale: 1e-5}
optimizer: {name: adamw, lr: 5e-4, weight_decay: 0.04, decay_biases_and_norms: true}
train: {batch_size: 8, device: cpu}
