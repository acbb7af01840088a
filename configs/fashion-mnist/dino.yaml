extends: base.yaml
method: {name: dino}
