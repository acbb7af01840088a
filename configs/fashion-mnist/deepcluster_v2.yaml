extends: base.yaml
method: {name: deepcluster_v2, first_epoch: remember}
train: {epochs: 4}
