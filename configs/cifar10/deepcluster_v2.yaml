extends: simclr.yaml   # for its views
method: {name: deepcluster_v2, temperature: 0.1, output_size: 128, batch_norm: true, prototypes: 3000, first_epoch: remember}
optimizer: {lr: 0.6, weight_decay: 1e-6}
plugins:
  lr_schedule: {warmup: 0.011, end_factor: 0.001}
