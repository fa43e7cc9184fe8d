# @package _global_
# The comparison of Orabona and Cutkosky's tutorial: Adam and AdaGrad over the learning rate, and
# Recursive over the initial wealth. Keys on the command line replace these.
defaults:
  - /sweep/robustness@_global_

hydra:
  sweeper:
    params:
      optimizer: adam,adagrad,recursive
      scale: 1e-4,1e-3,1e-2,0.1,1,10,100
