extends: base.yaml
method: {name: barlow_twins}
