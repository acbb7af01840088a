extends: base.yaml
seed: 7
data: {image_size: 8, channels: auto, workers: 1, on_bad_image: skip, eval_crop: 0.875}
method:
  name: swav
  temperature: 0.2
  prototypes: 5
  views:
    - &large [{resized_crop: {scale: [0.5, 1]}}, flip, vertical_flip, rotate, quarter_turn, normalize]
    - *large
    - {repeat: 2, size: 50%, operations: [resized_crop, color_jitter, grayscale, blur, solarize, noise]}
    - {size: 6, operations: [resized_crop, {normalize: {mean: [0.4], std: [0.2]}}]}
trunk: {name: convnet, weights: run/checkpoints/last, checkpointing: yes}
optimizer: {name: sgd, lr: 1e-2, weight_decay: 1e-4, nesterov: true}
train: {max_steps: 6, accumulate: 2, parallel: replicate, timeout_s: 1_000}
eval: {knn: {every_epochs: 2, temperature: 0.07}, linear: off}
modules:
  "trunk.layer1.*": {lr_scale: 0.1, shard: false}
  trunk.layer2: {frozen: true}
  "*.bias": {weight_decay: 0}
rehearsal: {timeout_s: 120}
packs: [frozen@1.0.0]
plugins:
  loss_limit: {limit: 1000}
  second_limit:
    use: frozen/loss_limit
    limit: 2000
    wiring: {after: [loss_limit], before: [metrics], on_failure: warn, rehearse: false}
  nan_check: {wiring: {bind: {checkpoint_model: checkpoint}}}
  cooling: {use: schedule, knob: temperature, start_factor: 2}
  grad_clip: on
  progress: off
