# @package _global_
# Both of the tutorial's robustness sweeps, for BERT-base.
defaults:
  - common/tutorial
  - override /experiment: bert_base
