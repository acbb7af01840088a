# A starting point, which follows no published recipe for this data.
extends: base.yaml
method:
  name: supervised
  views:
    - - resized_crop: {scale: [0.08, 1]}
      - flip
      - normalize: {mean: [0.485, 0.456, 0.406], std: [0.229, 0.224, 0.225]}
optimizer: {name: sgd, lr: 0.1, weight_decay: 1e-4}
