# @package _global_
# Both of the tutorial's robustness sweeps, for the six-layer Transformer on Penn Treebank.
defaults:
  - common/tutorial
  - override /experiment: transformer_ptb
