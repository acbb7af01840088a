extends: base.yaml
method:
  name: distill
  teacher: {weights: "hf:facebook/dinov2-small", image_size: 56}
