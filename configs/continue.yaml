# Goes on training DINOv2 on 30,000 to 300,000 images of your own, which need no labels:
#   ssl-run configs/continue.yaml --set data.train=PATH
# docs/guides/pretrained.md says how to tell whether it helped, and what these values rest on.
data: {image_size: 224, on_bad_image: skip}

trunk: {weights: "hf:facebook/dinov2-small"}

method:
  name: dinov2
  prototypes: 2048
  hidden_size: 1024
  output_size: 256
  teacher_momentum: 0.98
  views:
    - repeat: 2
      operations:
        - resized_crop: {scale: [0.4, 1], interpolation: bicubic}
        - flip
        - color_jitter: {saturation: 0.2}
        - grayscale
        - normalize

# The heads are new, and learn at the full rate. The trunk waits for them, and then learns 50 times more slowly.
optimizer: {name: adamw, lr: 1e-3, weight_decay: 0.04}
modules:
  trunk: {lr_scale: 0.02}

train: {epochs: 5, batch_size: 32}
eval: {baseline: on, rank_me: on, from: teacher, max_images: 10000}

plugins:
  lr_schedule: {warmup: 0.02}
  freeze: {parameters: parameters.trunk.*, until_step: 100}
  grad_clip: {max_norm: 3}
  report: on
