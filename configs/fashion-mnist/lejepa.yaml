extends: base.yaml
method: {name: lejepa}
