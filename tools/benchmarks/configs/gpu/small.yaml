# SimCLR with a ResNet-18 on an array of 32 pixels, with the paper's views for CIFAR-10.
extends: base.yaml
data: {image_size: 32}
method:
  name: simclr
  temperature: 0.1
  hidden_size: 2048
  output_size: 256
  views:
    - repeat: 2
      operations:
        - resized_crop: {scale: [0.08, 1]}
        - flip
        - color_jitter: {p: 0.8, brightness: 0.4, contrast: 0.4, saturation: 0.4, hue: 0.1}
        - grayscale: {p: 0.2}
        - normalize: {mean: [0.485, 0.456, 0.406], std: [0.229, 0.224, 0.225]}
trunk: {name: resnet18, small_stem: true}
train: {batch_size: 256}
