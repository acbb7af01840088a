extends: base.yaml
method: {name: dino}
train: {epochs: 2}
