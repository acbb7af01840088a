extends: base.yaml
method: {name: byol, hidden_size: 4096, output_size: 256, predictor_size: 4096, teacher_momentum: 0.99}
optimizer: {name: lars, lr: 0.45, weight_decay: 1e-6}
train: {loss_weight: 4}   # the sum over both views of 2 - 2 cos
plugins:
  teacher: {use: schedule, knob: teacher_pace, end_factor: 0}
