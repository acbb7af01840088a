# MoCo v3 on tiles of satellite scenes: a folder of GeoTIFFs of any size.
#   ssl-run configs/scientific/satellite.yaml --set data.train=scenes
# The bands and the window suit Sentinel-2, with its bands in their own order and 10,000 for a reflectance of 1.
data:
  kind: satellite
  tile_size: 256
  image_size: 128
  bands: [4, 3, 2, 8]                   # red, green, blue and near infrared
  no_data: {fill: 0}
  window: {center: 2500, width: 5000}   # one scale for all tiles, so that water stays dark
  normalize: {mean: 0.3, std: 0.2}      # ssl-run data scan prints yours

method: {name: moco_v3}
trunk: {name: resnet18}
optimizer: {name: adamw, lr: 1e-3}
train: {epochs: 50, batch_size: 128}
