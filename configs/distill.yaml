# Teaches a small trunk the features that DINOv2 gives for your own images, which need no labels:
#   ssl-run configs/distill.yaml --set data.train=PATH
data: {image_size: 224, on_bad_image: skip}

trunk: {name: resnet18}

method:
  name: distill
  teacher: {weights: "hf:facebook/dinov2-small"}
  views:
    - - resized_crop: {scale: [0.3, 1], interpolation: bicubic}
      - flip
      - color_jitter: {p: 0.4, saturation: 0.2}
      - normalize

optimizer: {name: adamw, lr: 2e-3, weight_decay: 1e-2}
train: {epochs: 50, batch_size: 128}
eval: {baseline: on, rank_me: on, max_images: 10000}

plugins:
  report: on
