extends: base.yaml
method: {name: moco_v3}
