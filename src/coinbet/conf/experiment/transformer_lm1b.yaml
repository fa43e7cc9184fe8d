# @package _global_
# A six-layer Transformer on the One Billion Word benchmark: 65,536 tokens a step.
defaults:
  - override /task: language_model
  - override /model: transformer_base
  - override /data: lm1b

data:
  batch_size: 256
  device_batch_size: 64

trainer:
  max_steps: 100_000
  val_check_interval: 2_000
  log_every_n_steps: 50

checkpoint:
  every_n_steps: 1_000
