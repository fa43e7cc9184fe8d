# @package _global_
# Kingma and Ba's logistic regression on MNIST's 784 pixels, for about 7 epochs.
defaults:
  - override /task: classification
  - override /model: logistic
  - override /data: mnist

data:
  batch_size: 128

trainer:
  max_steps: 3000
  val_check_interval: 250
  precision: 32-true # one small product: casting its inputs would cost more than it saves
