"""Losses to try a learner on, random and adversarial. Every gradient has ‖g‖₂ ≤ 1."""

import numpy as np

from coinbet.online.domains import Array, unit
from coinbet.online.losses import Absolute, Linear


def alternating(rounds: int) -> Linear:
    """x/2, then -x, x, -x, ...: on [-1, 1] the leader so far is always about to lose."""
    slopes = (-1.0) ** np.arange(rounds)
    slopes[0] = 0.5
    return Linear(slopes[:, None])


def drifting(random: np.random.Generator, rounds: int, dimension: int) -> Linear:
    """Noise, with a pull in one direction that is a fifth as strong."""
    pull = 0.2 * unit(random.normal(size=dimension))
    return Linear(pull + 0.8 * _directions(random, rounds, dimension))


def noisy_regression(random: np.random.Generator, rounds: int, truth: Array) -> Absolute:
    features = _directions(random, rounds, len(truth))
    return Absolute(features, features @ truth + random.laplace(scale=0.1, size=rounds))


def contrary(offset: Array, total: Array) -> Array:
    """An adversary that makes the learner lose as much as it can in this round."""
    return unit(offset if offset.any() else np.arange(1.0, len(offset) + 1))


def orthogonal(offset: Array, total: Array) -> Array:
    """An adversary for 3 dimensions or more, against which no learner on a ball beats r √T.

    At right angles to the learner's point, the gradient lets it win nothing. At right angles to
    the sum so far, it adds 1 to that sum's squared length, from which the best point gains.
    """
    *_, axes = np.linalg.svd([unit(offset), unit(total)])
    return axes[-1]


def _directions(random: np.random.Generator, rounds: int, dimension: int) -> Array:
    points = random.normal(size=(rounds, dimension))
    return points / np.linalg.norm(points, axis=1, keepdims=True)
