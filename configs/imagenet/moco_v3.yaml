# A starting point, which follows no published recipe for this data.
extends: base.yaml
method: {name: moco_v3, hidden_size: 4096, output_size: 256, predictor_size: 4096, teacher_momentum: 0.99}
optimizer: {name: lars, lr: 0.3, weight_decay: 1e-6}
plugins:
  teacher: {use: schedule, knob: teacher_pace, end_factor: 0}
