# What the CIFAR-10 configs share. They follow solo-learn's recipes unless they say otherwise, and have not been
# trained here.
data:
  train: ~/data/cifar-10-batches-bin
  test: ~/data/cifar-10-batches-bin/test_batch.bin
  image_size: 32
  channels: 3

# BYOL's views, which most methods use.
method:
  views:
    - - resized_crop: {scale: [0.08, 1], interpolation: bicubic}
      - flip
      - color_jitter: {saturation: 0.2}
      - grayscale
      - normalize: {mean: [0.4914, 0.4822, 0.4465], std: [0.247, 0.243, 0.261]}
    - - resized_crop: {scale: [0.08, 1], interpolation: bicubic}
      - flip
      - color_jitter: {saturation: 0.2}
      - grayscale
      - solarize
      - normalize: {mean: [0.4914, 0.4822, 0.4465], std: [0.247, 0.243, 0.261]}

trunk: {name: resnet18, small_stem: true}
train: {epochs: 1000, batch_size: 256}
eval: {knn: {every_epochs: 10}}
plugins:
  lr_schedule: {warmup: 0.01}   # 10 epochs
