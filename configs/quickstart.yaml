# SimCLR on Fashion-MNIST with a four-layer convnet: 468 updates, a few minutes on two CPU cores.
seed: 0

data:
  train: fashion-mnist:train
  test: fashion-mnist:test
  image_size: 28
  channels: 3

method:
  name: simclr
  views:
    - &view
      - resized_crop: {scale: [0.3, 1]}
      - flip: {p: 0.5}
      - color_jitter: {p: 0.8, brightness: 0.4, contrast: 0.4}
      - normalize: {mean: 0.286, std: 0.353}
    - *view

trunk: {name: convnet}

optimizer: {name: adamw, lr: 5e-3, weight_decay: 1e-2, decay_biases_and_norms: true}

train:
  epochs: 2
  batch_size: 256

plugins:
  checkpoint: {every_steps: 100}
