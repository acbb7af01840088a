# BYOL on radiographs: DICOM files, or PNGs of 8 or 16 bits.
#   ssl-run configs/scientific/x-rays.yaml --set data.train=radiographs
# To use the window that each DICOM file declares, add: --set data.clip= --set data.window=file
data:
  kind: medical
  image_size: 224
  channels: 1
  clip: {percentiles: [0.5, 99.5]}   # evens out detectors and doses, and burnt-in markers do not set the scale
  normalize: {mean: 0.5, std: 0.25}

method: {name: byol}
trunk: {name: resnet18}
optimizer: {name: adamw, lr: 1e-3}
train: {epochs: 50, batch_size: 64}
