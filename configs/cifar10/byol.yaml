extends: base.yaml
method: {name: byol, hidden_size: 4096, output_size: 256, predictor_size: 4096, teacher_momentum: 0.99}
optimizer: {name: lars, lr: 1, weight_decay: 1e-5, trust: 0.02, clip: true}
plugins:
  teacher: {use: schedule, knob: teacher_pace, end_factor: 0}
