# A team's recipe: go on from the teacher's weights, gently. Whoever extends it names the data.
trunk:
  name: convnet
  weights: teacher.safetensors  # a file of the same pack

optimizer: {name: adamw, lr: 1e-3}

plugins:
  grad_clip:
