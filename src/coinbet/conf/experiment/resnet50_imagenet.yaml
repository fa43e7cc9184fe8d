# @package _global_
# He et al.'s batch for 90 epochs. Batch norm sees 32 images, as on their eight cards.
defaults:
  - override /task: image_classification
  - override /model: resnet50
  - override /data: imagenet

data:
  batch_size: 256
  device_batch_size: 32

trainer:
  max_steps: 450_000
  val_check_interval: 5_000
  log_every_n_steps: 50

checkpoint:
  every_n_steps: 2_500
