# @package _global_
# Both of the tutorial's robustness sweeps, for the six-layer Transformer on LM1B.
defaults:
  - common/tutorial
  - override /experiment: transformer_lm1b
