extends: base.yaml
method: {name: vicreg, hidden_size: 8192, output_size: 8192}
optimizer: {name: lars, lr: 0.5, weight_decay: 1e-6}
