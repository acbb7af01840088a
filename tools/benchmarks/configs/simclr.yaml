# SimCLR with a ResNet-18 on a folder of JPEGs, with the paper's views. `tools/bench photographs DIR` makes the folder:
#   ssl-run tools/benchmarks/configs/simclr.yaml --set data.train=DIR
data: {image_size: 112, channels: 3}

method:
  name: simclr
  temperature: 0.1
  hidden_size: 512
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

trunk: {name: resnet18}
optimizer: {name: adamw, lr: 1e-3, weight_decay: 1e-2, decay_biases_and_norms: true}
train: {batch_size: 64, device: cpu}
