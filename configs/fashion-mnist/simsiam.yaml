extends: base.yaml
method: {name: simsiam}
