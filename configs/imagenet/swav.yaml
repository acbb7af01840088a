extends: base.yaml
method:
  name: swav
  temperature: 0.1
  prototypes: 3000
  hidden_size: 2048
  output_size: 128
  queue_size: 3840
  queue_start: 75060   # 15 epochs
  views:
    - repeat: 2
      operations:
        - resized_crop: {scale: [0.14, 1]}
        - flip
        - color_jitter: {brightness: 0.8, contrast: 0.8, saturation: 0.8, hue: 0.2}
        - grayscale
        - blur
        - normalize: {mean: [0.485, 0.456, 0.406], std: [0.229, 0.224, 0.225]}
    - repeat: 6
      size: 96
      operations:
        - resized_crop: {scale: [0.05, 0.14]}
        - flip
        - color_jitter: {brightness: 0.8, contrast: 0.8, saturation: 0.8, hue: 0.2}
        - grayscale
        - blur
        - normalize: {mean: [0.485, 0.456, 0.406], std: [0.229, 0.224, 0.225]}
optimizer: {name: lars, lr: 0.6, weight_decay: 1e-6}
plugins:
  lr_schedule: {end_factor: 0.0006}
  freeze: {parameters: parameters.prototypes.*, until_step: 5004}   # 1 epoch
