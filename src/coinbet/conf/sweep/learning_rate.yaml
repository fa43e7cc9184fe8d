# @package _global_
# Robustness to the learning rate, for any experiment: 1e-7 to 0.1 for Adam, 1e-6 to 1 for AdaGrad.
defaults:
  - common/tutorial

hydra:
  sweeper:
    params:
      optimizer: adam,adagrad
