# @package _global_
# Kingma and Ba's logistic regression on IMDB's bags of 10,000 words, for about 16 epochs.
defaults:
  - override /task: classification
  - override /model: logistic
  - override /data: imdb

data:
  batch_size: 128

trainer:
  max_steps: 3000
  val_check_interval: 250
  precision: 32-true # one small product: casting its inputs would cost more than it saves
