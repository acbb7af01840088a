# What the works of `tools/bench gpu` share. The peers save nothing, so neither do these before their end.
data: {image_size: 224, channels: 3}
optimizer: {name: adamw, lr: 1e-4, weight_decay: 1e-2, decay_biases_and_norms: true}
train: {epochs: 100, precision: bf16, device: cuda}
plugins:
  checkpoint: {every_epochs: 0}
