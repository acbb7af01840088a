extends: base.yaml
method: {name: byol, hidden_size: 4096, output_size: 256, predictor_size: 4096, teacher_momentum: 0.99}
optimizer: {name: lars, lr: 1, weight_decay: 1e-5, trust: 0.02, clip: true}
train: {loss_weight: 4}   # the sum over both views of 2 - 2 cos
plugins:
  teacher: {use: schedule, knob: teacher_pace, end_factor: 0}
