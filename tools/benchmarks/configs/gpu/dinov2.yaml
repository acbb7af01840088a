# The DINOv2 of the CPU's table, with a larger batch.
extends: ../dinov2.yaml
train: {epochs: 100, batch_size: 64, precision: bf16, device: cuda}
plugins:
  checkpoint: {every_epochs: 0}
