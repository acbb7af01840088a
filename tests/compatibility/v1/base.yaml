# Its views draw nothing at random, so its losses do not hang on how a crop is resampled.
seed: 1
data: {train: images-idx3-ubyte, test: images-idx3-ubyte}
method:
  hidden_size: 8
  output_size: 4
  views: [[normalize], [{flip: {p: 1}}, normalize]]
trunk: {widths: [2, 4, 4, 6]}
train: {epochs: 2, batch_size: 8, precision: fp32, device: cpu, threads: 1}
eval: {knn: {k: 3}, linear: {iterations: 10}}
