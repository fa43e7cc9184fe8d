# @package _global_
# This machine: jobs run side by side, as many as its cards or cores have room for.
defaults:
  - override /hydra/launcher: joblib
