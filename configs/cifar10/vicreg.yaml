extends: base.yaml
method:
  name: vicreg
  hidden_size: 2048
  output_size: 2048
  variance_weight: 50   # 25 on the sum of the two views' terms
  views:
    - repeat: 2
      operations:
        - resized_crop: {scale: [0.2, 1], interpolation: bicubic}
        - flip
        - color_jitter: {saturation: 0.2}
        - grayscale
        - solarize: {p: 0.1}
        - normalize: {mean: [0.4914, 0.4822, 0.4465], std: [0.247, 0.243, 0.261]}
optimizer: {name: lars, lr: 0.3, weight_decay: 1e-4, trust: 0.02, clip: true}
