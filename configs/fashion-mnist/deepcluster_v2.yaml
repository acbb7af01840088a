extends: base.yaml
method: {name: deepcluster_v2}
train: {epochs: 2}
