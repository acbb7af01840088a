seed: 1
data:
  train: /tmp/v1/images-idx3-ubyte
  test: /tmp/v1/images-idx3-ubyte
  image_size: auto
  channels: auto
  workers: auto
  on_bad_image: fail
  eval_crop: 1
method:
  name: simclr
  temperature: 0.1
  hidden_size: 8
  output_size: 4
  batch_norm: true
  views:
    -
      - normalize: {mean: [0.5], std: [0.25]}
    -
      - flip: {p: 1}
      - normalize: {mean: [0.5], std: [0.25]}
trunk:
  name: convnet
  widths: [2, 4, 4, 6]
  checkpointing: false
optimizer:
  name: adamw
  lr: 0.005
  weight_decay: 0.01
  betas: [0.9, 0.999]
  eps: 1e-08
  decay_biases_and_norms: false
train:
  epochs: 2
  batch_size: 8
  accumulate: 1
  precision: fp32
  loss_scale: 65536
  loss_scale_growth_steps: 2000
  device: cpu
  parallel: replicate
  timeout_s: 600
  threads: 1
eval:
  knn:
    every_epochs: 1
    k: 3
    temperature: 0.1
  linear:
    iterations: 10
    weight_decay: 0.0001
modules: {}
rehearsal:
  timeout_s: 20
plugins:
  nan_check:
    watch: ["loss, outputs.features, outputs.embeddings, activations.trunk.layer1.relu, activations.head.layer1, inputs.view0, samples.index, samples.label, samples.loss, eval.features, eval.labels"]
    watch_each_epoch: [parameters.*, buffers.*]
    inputs: [inputs.*, samples.*]
    outputs: [outputs.*, loss]
  checkpoint:
    every_steps: 0
    every_epochs: 1
    keep: 2
    monitor: loss
    mode: auto
  lr_schedule:
    decay: cosine
    warmup: 0.05
    end_factor: 0
    milestones: [0.6, 0.8]
    gamma: 0.1
    knob: lr
  progress:
    style: auto
    every_seconds: 10
  metrics: {}
  collapse_check:
    features: [outputs.features]
    every_steps: 2
    min_spread: 0.01
    min_rank: 1
    patience: 2
    action: warn
    spread_metric: features/spread
    rank_metric: features/effective_rank
  early_stop:
    monitor: loss
    mode: auto
    patience: 5
    min_delta: 0
  ema:
    momentum: 0.5
    warmup: false
    source: [parameters.*, buffers.*]
    average: [parameters.*, buffers.*]
  freeze:
    parameters: [parameters.trunk.layer1.*]
    from_step: 4
    until_step: 6
  grad_clip:
    max_norm: 1
    gradients: [gradients.*]
    metric: grad_norm
    wiring:
      before: [rollback]
      after: []
      on_failure: fail
      rehearse: true
      bind: {}
  model_summary:
    depth: 2
    parameters: [parameters.*]
  plateau:
    monitor: loss
    mode: auto
    patience: 2
    min_delta: 0
    factor: 0.5
    min_factor: 0
    cooldown: 0
    knob: lr
  profile:
    trace_steps: 0
  report:
    title: ""
    every_seconds: 60
    views: [inputs.*]
    neighbors: [eval.neighbors]
    neighbor_labels: [eval.neighbor_labels]
  rollback:
    every_steps: 2
    spike: 20
    max_rollbacks: 5
    watch: [outputs.*, gradients.*, buffers.*]
    metric: rollbacks
  schedule:
    knob: weight_decay
    curve: cosine
    start_factor: 1
    end_factor: 2
    start_at: 0
    end_at: 1
  tensorboard: {}
  time_limit:
    limit: ""
    margin: auto
