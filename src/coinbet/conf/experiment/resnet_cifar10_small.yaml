# @package _global_
# ResNet-8 on CIFAR-10.
defaults:
  - override /task: image_classification
  - override /model: resnet8
  - override /data: cifar10

data:
  batch_size: 64

trainer:
  max_steps: 2500
  val_check_interval: 500
