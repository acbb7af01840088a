extends: base.yaml
method:
  name: barlow_twins
  hidden_size: 2048
  output_size: 2048
  invariance_weight: 0.1   # the whole loss is scaled by 0.1
  redundancy_weight: 0.00051
optimizer: {name: lars, lr: 0.3, weight_decay: 1e-4, trust: 0.02, clip: true}
