# @package _global_
# Kingma and Ba's convolutional network on CIFAR-10, for about 11 of their 45 epochs.
defaults:
  - override /task: image_classification
  - override /model: convnet
  - override /data: cifar10

data:
  batch_size: 128
  shift: 0 # they have no augmentation
  flip: false

trainer:
  max_steps: 4000
  val_check_interval: 400
