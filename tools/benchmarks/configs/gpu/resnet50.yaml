# SimCLR with a ResNet-50 on a folder of JPEGs, with the paper's views.
extends: base.yaml
method:
  name: simclr
  temperature: 0.1
  hidden_size: 2048
  output_size: 128
  views:
    - repeat: 2
      operations:
        - resized_crop: {scale: [0.08, 1]}
        - flip
        - color_jitter: {p: 0.8, brightness: 0.8, contrast: 0.8, saturation: 0.8, hue: 0.2}
        - grayscale: {p: 0.2}
        - blur: {p: 0.5, sigma: [0.1, 2]}
        - normalize: {mean: [0.485, 0.456, 0.406], std: [0.229, 0.224, 0.225]}
trunk: {name: resnet50}
train: {batch_size: 128}
