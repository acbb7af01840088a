data: {train: images.npy, workers: 1}
method: {name: simclr, hidden_size: 4, output_size: 4}
trunk: {name: convnet, widths: [2, 2, 2, 2]}
train: {epochs: 50, batch_size: 4, precision: fp32, threads: 1}
plugins: {checkpoint: {every_epochs: 0}}
