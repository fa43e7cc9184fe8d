defaults:
  - common/images@_here_

_target_: coinbet.data.thumbnails.Thumbnails
path: uoft-cs/cifar10
image_size: 32
shift: 4
flip: true
