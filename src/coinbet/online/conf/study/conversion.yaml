# The six online-to-batch rules, on hinge-loss descent with some labels flipped.
name: conversion
noise: [0, 0.1, 0.2, 0.3] # shares of the training and validation labels to flip
rate: 0.1
decay: false # true: the rate falls as 1 / sqrt(t)
seeds: 10
