extends: base.yaml
plugins:
  checkpoint: {keep: 2, monitor: loss}
  collapse_check: {every_steps: 2, min_rank: 1}
  early_stop: on
  ema: {momentum: 0.5}
  freeze: {parameters: parameters.trunk.layer1.*, from_step: 4, until_step: 6}
  grad_clip: {wiring: {before: [rollback]}}
  model_summary: on
  nan_check:
    watch: >-
      loss, outputs.features, outputs.embeddings, activations.trunk.layer1.relu, activations.head.layer1, inputs.view0,
      samples.index, samples.label, samples.loss, eval.features, eval.labels
  plateau: on
  profile: {trace_steps: 0}
  report: on
  rollback: {every_steps: 2}
  schedule: {end_factor: 2}
  tensorboard: on
  time_limit: on
