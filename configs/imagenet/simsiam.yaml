# No published score goes with this one. It has the views and the length of moco.yaml.
extends: base.yaml
method:
  name: simsiam
  hidden_size: 2048
  output_size: 2048
  predictor_size: 512
  views:
    - repeat: 2
      operations:
        - resized_crop: {scale: [0.2, 1]}
        - flip
        - color_jitter
        - grayscale
        - blur
        - normalize: {mean: [0.485, 0.456, 0.406], std: [0.229, 0.224, 0.225]}
trunk: {zero_init_residual: true}
optimizer: {name: sgd, lr: 0.05, weight_decay: 1e-4}
modules: {predictor: {constant_lr: true}}
plugins:
  lr_schedule: {warmup: 0, end_factor: 0}
