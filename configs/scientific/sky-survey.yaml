# SimCLR on cutouts from a sky survey: FITS files or NumPy arrays, with any number of bands.
#   ssl-run configs/scientific/sky-survey.yaml --set data.train=cutouts
data:
  kind: sky
  image_size: 64
  no_data: {fill: 0}                  # masked pixels become sky, if the sky has been subtracted
  clip: {percentiles: [1, 99.9]}      # one scale for all bands of a cutout, which keeps its colours
  asinh: 0.1
  normalize: {mean: 0.1, std: 0.15}   # ssl-run data scan prints yours

method:
  name: simclr
  views:
    - repeat: 2
      operations:
        - resized_crop: {scale: [0.5, 1], ratio: [1, 1]}   # keeps the object in view, and its shape
        - flip
        - quarter_turn
        - blur: {sigma: [0.1, 1.5]}                        # worse seeing
        - noise: {sigma: 0.02}                             # a shorter exposure
        - normalize

trunk: {name: resnet18}
optimizer: {name: adamw, lr: 1e-3}
train: {epochs: 50, batch_size: 256}
