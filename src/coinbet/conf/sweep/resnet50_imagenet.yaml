# @package _global_
# Both of the tutorial's robustness sweeps, for ResNet50 on ImageNet.
defaults:
  - common/tutorial
  - override /experiment: resnet50_imagenet
