# @package _global_
# A two-layer Transformer on a hundredth of the One Billion Word benchmark.
defaults:
  - override /task: language_model
  - override /model: transformer_small
  - override /data: lm1b_small

data:
  batch_size: 32

trainer:
  max_steps: 2500
  val_check_interval: 500
