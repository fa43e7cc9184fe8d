# @package _global_
# Devlin et al.'s batch and run length, at the 128 tokens that they used for 90% of it.
defaults:
  - override /task: bert_pretraining
  - override /model: bert_base
  - override /data: wikipedia

data:
  batch_size: 256
  device_batch_size: 64

trainer:
  max_steps: 1_000_000
  val_check_interval: 10_000
  log_every_n_steps: 100

checkpoint:
  every_n_steps: 2_500
