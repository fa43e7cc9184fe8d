# @package _global_
# Seconds, with no network: scikit-learn's bundled digits.
defaults:
  - override /task: image_classification
  - override /model: resnet8
  - override /data: digits

data:
  batch_size: 64

trainer:
  max_steps: 300
  val_check_interval: 50
