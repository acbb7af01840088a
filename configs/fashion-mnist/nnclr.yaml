extends: base.yaml
method: {name: nnclr}
