seed: 0
data:
  train: /tmp/frozen/images.npy
  image_size: auto
  channels: auto
  workers: 1
  on_bad_image: fail
  eval_crop: 1
method:
  name: simclr
  temperature: 0.1
  hidden_size: 4
  output_size: 4
  batch_norm: true
  views:
    -
      - resized_crop: {p: 1, scale: [0.3, 1], ratio: [0.75, 1.3333333333333333], interpolation: bilinear}
      - flip: {p: 0.5}
      - color_jitter: {p: 0.8, brightness: 0.4, contrast: 0.4, saturation: 0.4, hue: 0.1}
      - grayscale: {p: 0.2}
      - normalize: {mean: [0.5], std: [0.25]}
    -
      - resized_crop: {p: 1, scale: [0.3, 1], ratio: [0.75, 1.3333333333333333], interpolation: bilinear}
      - flip: {p: 0.5}
      - color_jitter: {p: 0.8, brightness: 0.4, contrast: 0.4, saturation: 0.4, hue: 0.1}
      - grayscale: {p: 0.2}
      - normalize: {mean: [0.5], std: [0.25]}
trunk:
  name: convnet
  widths: [2, 2, 2, 2]
  checkpointing: false
  adapt_channels: false
optimizer:
  name: adamw
  lr: 0.005
  weight_decay: 0.01
  betas: [0.9, 0.999]
  eps: 1e-08
  decay_biases_and_norms: false
  layer_decay: 1
train:
  epochs: 50
  batch_size: 4
  accumulate: 1
  loss_weight: 1
  precision: fp32
  loss_scale: 65536
  loss_scale_growth_steps: 2000
  device: auto
  parallel: replicate
  timeout_s: 600
  threads: 1
eval:
  knn: off
  linear: off
  few_labels: off
  retrieval: off
  baseline: false
  rank_me: false
  from: student
modules: {}
rehearsal:
  timeout_s: 20
plugins:
  nan_check:
    watch: [outputs.*, loss]
    watch_each_epoch: [parameters.*, buffers.*]
    inputs: [inputs.*, samples.*]
    outputs: [outputs.*, loss]
  checkpoint:
    every_steps: 0
    every_epochs: 0
    keep: 3
    monitor: ""
    mode: auto
  lr_schedule:
    decay: cosine
    warmup: 0.05
    end_factor: 0
    milestones: [0.6, 0.8]
    gamma: 0.1
    knob: lr
  progress:
    style: auto
    every_seconds: 10
  metrics: {}
  upload:
    to: s3://bucket-1/runs/a
    keep: 3
    wait_s: 300
    also: [tensorboard]
