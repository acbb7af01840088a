# A starting point, which follows no published recipe for this data.
extends: base.yaml
method: {name: lejepa, hidden_size: 2048, output_size: 128, slices: 1024, sigreg_weight: 0.05}
optimizer: {name: adamw, lr: 5e-4, weight_decay: 0.04}
