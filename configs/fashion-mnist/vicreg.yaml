extends: base.yaml
method: {name: vicreg}
