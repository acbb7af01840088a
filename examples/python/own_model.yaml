data: {train: fashion-mnist:train, test: fashion-mnist:test}
trunk: {name: python, factory: "own_model.py:build", args: [width=16]}
method:
  name: python
  factory: own_model.py:Byol
  views:
    - repeat: 2
      operations: [resized_crop, flip, {python: {function: "own_model.py:cut_out", p: 0.5}}, normalize]
train: {epochs: 1, batch_size: 128}
