# SimCLR on a folder of your own pictures, which need no labels:
#   ssl-run configs/folder.yaml --set data.train=~/Pictures
data: {image_size: 96, channels: 3, on_bad_image: skip}

method:
  name: simclr
  views:
    - repeat: 2
      operations:
        - resized_crop: {scale: [0.2, 1]}
        - flip
        - color_jitter
        - grayscale
        - blur
        - normalize: {mean: [0.485, 0.456, 0.406], std: [0.229, 0.224, 0.225]}

trunk: {name: resnet18}
optimizer: {name: adamw, lr: 1e-3}
train: {epochs: 20, batch_size: 32}
