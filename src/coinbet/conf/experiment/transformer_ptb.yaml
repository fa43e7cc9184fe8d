# @package _global_
# A six-layer Transformer on Penn Treebank's words, for about 20 epochs.
defaults:
  - override /task: language_model
  - override /model: transformer_base
  - override /data: ptb

data:
  batch_size: 32

trainer:
  max_steps: 4_500
  val_check_interval: 250

checkpoint:
  every_n_steps: 500
