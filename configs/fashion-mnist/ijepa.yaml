extends: base.yaml
method: {name: ijepa, predictor_width: 64, predictor_depth: 1, predictor_heads: 2}
trunk: {name: vit_tiny, patch_size: 4, width: 128, depth: 4, heads: 4}
train: {epochs: 2}
