extends: base.yaml
method:
  name: simsiam
  hidden_size: 2048
  output_size: 2048
  predictor_size: 512
  views:
    - repeat: 2
      operations:
        - resized_crop: {scale: [0.08, 1], interpolation: bicubic}
        - flip
        - color_jitter
        - grayscale
        - blur
        - normalize: {mean: [0.4914, 0.4822, 0.4465], std: [0.247, 0.243, 0.261]}
optimizer: {name: sgd, lr: 0.5, weight_decay: 1e-5, decay_biases_and_norms: true}
modules: {predictor: {constant_lr: true}}
