# @package _global_
# This machine, through joblib: Hydra's launcher unless another cluster is chosen.
