# @package _global_
# BERT-Tiny on 10,000 Wikipedia articles.
defaults:
  - override /task: bert_pretraining
  - override /model: bert_small
  - override /data: wikipedia_small

data:
  batch_size: 64

trainer:
  max_steps: 3500
  val_check_interval: 500
