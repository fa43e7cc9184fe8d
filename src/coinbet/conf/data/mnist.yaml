defaults:
  - common/images@_here_

_target_: coinbet.data.grey_pixels.GreyPixels
path: ylecun/mnist
image_size: 28
