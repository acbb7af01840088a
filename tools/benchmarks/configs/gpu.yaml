# SimCLR at ImageNet's sizes, on one GPU.
extends: simclr.yaml
data: {image_size: 224}
method: {hidden_size: 2048}
trunk: {name: resnet50}
train: {batch_size: 128, device: cuda}
