extends: base.yaml
method: {name: byol}
