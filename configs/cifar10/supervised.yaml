# A starting point, which follows no published recipe for this data.
extends: base.yaml
method:
  name: supervised
  views:
    - - resized_crop: {scale: [0.5, 1]}
      - flip
      - normalize: {mean: [0.4914, 0.4822, 0.4465], std: [0.247, 0.243, 0.261]}
optimizer: {name: sgd, lr: 0.1, weight_decay: 5e-4}
train: {epochs: 200}
