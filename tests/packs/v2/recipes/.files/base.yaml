seed: 7
trunk: {weights: weights/tiny.safetensors}
