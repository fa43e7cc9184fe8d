# @package _global_
# Robustness to the initial wealth, for any experiment: 1e-4 to 100.
defaults:
  - common/tutorial

hydra:
  sweeper:
    params:
      optimizer: recursive
