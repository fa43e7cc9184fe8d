# @package _global_
# How much does each optimizer depend on its one knob? Keys on the command line replace these.
defaults:
  - grid@sweep

sweep:
  skip_past_knob_limit: true

hydra:
  mode: MULTIRUN
  sweeper:
    params:
      optimizer: adam,adagrad,recursive,cocob
      scale: 1e-5,1e-4,1e-3,1e-2,0.1,1,10,100,1000
