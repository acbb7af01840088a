# What the ImageNet configs share. They follow lightly's 100-epoch benchmarks unless they say otherwise, and have not
# been trained here. Each folder has a folder for each class.
data: {train: ~/data/imagenet/train, test: ~/data/imagenet/val, image_size: 224, channels: 3, eval_crop: 0.875}

# BYOL's views, which Barlow Twins uses too.
method:
  views:
    - - resized_crop: {scale: [0.08, 1]}
      - flip
      - color_jitter: {saturation: 0.2}
      - grayscale
      - blur: {p: 1}
      - normalize: {mean: [0.485, 0.456, 0.406], std: [0.229, 0.224, 0.225]}
    - - resized_crop: {scale: [0.08, 1]}
      - flip
      - color_jitter: {saturation: 0.2}
      - grayscale
      - blur: {p: 0.1}
      - solarize
      - normalize: {mean: [0.485, 0.456, 0.406], std: [0.229, 0.224, 0.225]}

trunk: {name: resnet50}
train: {epochs: 100, batch_size: 256}
eval: {knn: {every_epochs: 10}}
plugins:
  lr_schedule: {warmup: 0.1, end_factor: 0.001}   # 10 epochs
