"""PiSTOL (Orabona, NeurIPS 2014), one bettor a coordinate, as Vowpal Wabbit runs it."""

import math

import numpy as np

from coinbet.online.domains import Array, Space
from coinbet.online.learners.base import Learner, Numbers, positive

ALPHA, BETA = 1.0, 0.5
UNSEEN = 1e-100  # M of a feature that has always been 0. Its bet is then 0, and not 0 / 0.


def bet(
    M: Numbers, A: Numbers, theta: Numbers, feature: Numbers, alpha: float, beta: float
) -> tuple[Numbers, Numbers]:
    """Returns x and the new M."""
    M = np.maximum(M, np.abs(feature))
    q = 1 / (alpha * M * (A + M))
    return beta * np.sqrt(A) * theta * q * np.exp(theta * theta * q / 2), M


def settle(A: Numbers, theta: Numbers, g: Numbers) -> tuple[Numbers, Numbers]:
    return A + np.abs(g), theta - g


class PiSTOL(Learner):
    """M is a feature's largest size so far, A is Σ |gₛ| and θ is -Σ gₛ. K is the whole space.

    Give it gradients with |gᵢ| ≤ α Mᵢ / 2, as half the absolute loss does at α = 1. With twice
    that, an adversary can make it lose exponentially much. Without features, M is 1.
    """

    def __init__(self, dimension: int, alpha: float = ALPHA, beta: float = BETA) -> None:
        super().__init__(Space(dimension))
        self.alpha, self.beta = positive("alpha", alpha), positive("beta", beta)
        self.M = np.full(dimension, UNSEEN)
        self.A = self.theta = np.zeros(dimension)

    def predict(self, features: Array | None = None) -> Array:
        sizes = 1.0 if features is None else features
        self.x, self.M = bet(self.M, self.A, self.theta, sizes, self.alpha, self.beta)
        return self.x

    def update(self, g: Array) -> None:
        self.A, self.theta = settle(self.A, self.theta, g)

    def regret_bound(self, gradients: Array, u: Array) -> float:
        """Σᵢ sqrt(Aᵢ + Mᵢ) (|uᵢ| sqrt(α Mᵢ log(1 + 16 α Mᵢ uᵢ² / β²)) + α β).

        By duality this holds if each bettor has won β sqrt(A + M) (exp(θ² q / 2) / 4 - α). Those
        constants are ours: the tests check them on every sequence of coins, but prove nothing.
        """
        scale = self.alpha * self.M
        if np.any(np.abs(gradients) > scale / 2):
            return math.inf
        distance = np.abs(u) * np.sqrt(scale * np.log1p(16 * scale * (u / self.beta) ** 2))
        A = np.abs(gradients).sum(axis=0)
        return float(np.sqrt(A + self.M) @ (distance + self.alpha * self.beta))
