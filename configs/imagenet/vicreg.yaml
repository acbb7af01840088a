extends: base.yaml
method:
  name: vicreg
  hidden_size: 8192
  output_size: 8192
  head_layers: 2
  views:
    - repeat: 2
      operations:
        - resized_crop: {scale: [0.08, 1]}
        - flip
        - color_jitter: {saturation: 0.2}
        - grayscale
        - blur
        - solarize: {p: 0.1}
        - normalize: {mean: [0.485, 0.456, 0.406], std: [0.229, 0.224, 0.225]}
optimizer: {name: lars, lr: 0.5, weight_decay: 1e-6}
plugins:
  lr_schedule: {end_factor: 0.01}
