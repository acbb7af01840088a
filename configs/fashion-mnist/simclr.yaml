extends: base.yaml
method: {name: simclr}
