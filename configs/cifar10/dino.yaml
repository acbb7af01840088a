extends: base.yaml
method:
  name: dino
  temperature: 0.1
  teacher_temperature: 0.07
  teacher_momentum: 0.9995
  prototypes: 4096
  hidden_size: 2048
  output_size: 256
  batch_norm: false
optimizer: {name: lars, lr: 0.3, weight_decay: 1e-6, trust: 0.02, clip: true}
plugins:
  teacher: {use: schedule, knob: teacher_pace, end_factor: 0}
  freeze: {parameters: parameters.prototypes.*, until_step: 195}   # 1 epoch
