"""Online convex learning: the theory under the optimizers, and the convex experiments.

Read `domains`, `losses`, `learners` and `game`, in that order. `sweep` runs the same learners at
many rates at once, and `to_batch` turns a run into one model.
"""
