extends: ../base.yaml
modules: {trunk.layer2: {eval_mode: true}}
plugins:
  checkpoint: {every_steps: 1, keep: 0}
  layer_stats: on
  online_probe: on
  schedule: {knob: loss_weight, end_factor: 0.5}
  steer: {held_until: 5, sampler: sampler.weights, weights: [3, 1, 0]}
