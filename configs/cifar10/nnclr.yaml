extends: base.yaml
method: {name: nnclr, hidden_size: 2048, output_size: 256, predictor_size: 4096, queue_size: 65536}
optimizer: {name: lars, lr: 0.4, weight_decay: 1e-5, trust: 0.02, clip: true}
