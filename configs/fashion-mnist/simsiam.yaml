extends: base.yaml
method: {name: simsiam}
train: {epochs: 2}
