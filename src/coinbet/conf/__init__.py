"""Hydra configs: train.yaml, and one small file for each choice."""
