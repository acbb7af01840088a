extends: base.yaml
method:
  name: swav
  temperature: 0.1
  prototypes: 3000
  hidden_size: 2048
  output_size: 128
  queue_size: 3840
  queue_start: 9750   # 50 epochs
  views:
    - repeat: 2
      operations:
        - resized_crop: {scale: [0.08, 1], interpolation: bicubic}
        - flip
        - color_jitter: {brightness: 0.8, contrast: 0.8, saturation: 0.8, hue: 0.2}
        - grayscale
        - blur
        - normalize: {mean: [0.4914, 0.4822, 0.4465], std: [0.247, 0.243, 0.261]}
optimizer: {name: lars, lr: 0.6, weight_decay: 1e-6, trust: 0.02, clip: true}
plugins:
  freeze: {parameters: parameters.prototypes.*, until_step: 390}   # 2 epochs
