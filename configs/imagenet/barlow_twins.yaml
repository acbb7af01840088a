extends: base.yaml
method: {name: barlow_twins, hidden_size: 8192, output_size: 8192}
optimizer: {name: lars, lr: 0.2, weight_decay: 1.5e-6}
modules:
  "*.bn*": {lr_scale: 0.024}   # norms are not scaled by LARS, and this loss is large
  "*.downsample.1": {lr_scale: 0.024}
