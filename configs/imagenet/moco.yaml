extends: base.yaml
method:
  name: moco
  temperature: 0.2
  queue_size: 65536
  symmetric: false
  hidden_size: 2048
  output_size: 128
  batch_norm: false
  teacher_momentum: 0.999
  views:
    - repeat: 2
      operations:
        - resized_crop: {scale: [0.2, 1]}
        - flip
        - color_jitter
        - grayscale
        - blur
        - normalize: {mean: [0.485, 0.456, 0.406], std: [0.229, 0.224, 0.225]}
optimizer: {name: sgd, lr: 0.03, weight_decay: 1e-4}
plugins:
  lr_schedule: {warmup: 0}
