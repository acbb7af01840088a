extends: base.yaml
method: {name: moco}
