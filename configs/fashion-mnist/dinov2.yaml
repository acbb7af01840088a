extends: base.yaml
method:
  name: dinov2
  views: [{repeat: 2, operations: [resized_crop, flip, color_jitter, normalize]}]
trunk: {name: vit_tiny, patch_size: 7, width: 128, depth: 4, heads: 4}
train: {epochs: 2}
