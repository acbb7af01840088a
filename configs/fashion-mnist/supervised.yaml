extends: base.yaml
method: {name: supervised}
