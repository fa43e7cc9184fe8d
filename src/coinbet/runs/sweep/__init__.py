"""Hydra multirun: naming, placing and following the jobs of a sweep."""
