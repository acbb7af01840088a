# A starting point, which follows no published recipe for this data.
extends: swav.yaml   # for its views and optimizer
method: {name: deepcluster_v2, first_epoch: remember, queue_size: null, queue_start: null}
plugins:
  freeze: off
