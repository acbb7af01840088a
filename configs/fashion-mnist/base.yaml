# What the Fashion-MNIST configs share. Each takes a few minutes on one CPU core; docs/reference/results.md has their scores.
data: {train: fashion-mnist:train, test: fashion-mnist:test}
train: {epochs: 1, batch_size: 128}
eval: {knn: {every_epochs: 100}}
