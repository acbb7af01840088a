extends: base.yaml
method:
  name: moco
  temperature: 0.2
  queue_size: 32768
  hidden_size: 2048
  output_size: 256
  batch_norm: false
  teacher_momentum: 0.99
  views:
    - repeat: 2
      operations:
        - resized_crop: {scale: [0.08, 1], interpolation: bicubic}
        - flip
        - color_jitter
        - grayscale
        - blur
        - normalize: {mean: [0.4914, 0.4822, 0.4465], std: [0.247, 0.243, 0.261]}
optimizer: {name: sgd, lr: 0.3, weight_decay: 1e-4, decay_biases_and_norms: true}
plugins:
  teacher: {use: schedule, knob: teacher_pace, end_factor: 0.1}   # to a momentum of 0.999
