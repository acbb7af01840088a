extends: base.yaml
method: {name: swav}
