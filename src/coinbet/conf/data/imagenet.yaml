defaults:
  - common/images@_here_

_target_: coinbet.data.photos.Photos
path: ILSVRC/imagenet-1k
image_size: 224
num_workers: auto
