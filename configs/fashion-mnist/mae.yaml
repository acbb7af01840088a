extends: base.yaml
method: {name: mae, decoder_width: 64, decoder_depth: 1, decoder_heads: 2, normalize_pixels: false}
trunk: {name: vit_tiny, patch_size: 4, width: 128, depth: 4, heads: 4, pool: mean}
optimizer: {lr: 2e-3}
train: {epochs: 4}
