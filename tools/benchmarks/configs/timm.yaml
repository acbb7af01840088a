# The work of simclr.yaml, with timm's ResNet-18 in Python as the trunk.
extends: simclr.yaml
trunk: {name: timm, model: resnet18, channels_last: true}
