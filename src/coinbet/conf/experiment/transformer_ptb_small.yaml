# @package _global_
# A two-layer Transformer on Penn Treebank's words.
defaults:
  - override /task: language_model
  - override /model: transformer_small
  - override /data: ptb_small

data:
  batch_size: 16

trainer:
  max_steps: 3000
  val_check_interval: 750
