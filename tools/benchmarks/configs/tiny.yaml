# A model that costs next to nothing, so that the time goes to what surrounds it: files, the loop and hooks.
data: {image_size: 8, channels: 3}
method: {name: simclr, hidden_size: 8, output_size: 8}
trunk: {name: convnet, widths: [8, 8, 8, 8]}
train: {epochs: 1000, batch_size: 8, precision: fp32, device: cpu, threads: 1}
