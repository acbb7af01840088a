extends: base.yaml
method:
  name: simclr
  temperature: 0.2
  hidden_size: 2048
  output_size: 256
  batch_norm: false
  views:
    - repeat: 2
      operations:
        - resized_crop: {scale: [0.08, 1], interpolation: bicubic}
        - flip
        - color_jitter: {brightness: 0.8, contrast: 0.8, saturation: 0.8, hue: 0.2}
        - grayscale
        - blur
        - normalize: {mean: [0.4914, 0.4822, 0.4465], std: [0.247, 0.243, 0.261]}
optimizer: {name: lars, lr: 0.4, weight_decay: 1e-4, trust: 0.02, clip: true}
