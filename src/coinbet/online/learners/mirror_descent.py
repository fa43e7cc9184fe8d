"""Regularised follow the leader and mirror descent, which differ only in when they project."""

import math
from typing import Self

import numpy as np

from coinbet.online.domains import Array
from coinbet.online.learners.base import Learner, bounded, positive
from coinbet.online.learners.regularisers import Regulariser


class RegularisedLearner(Learner):
    """Regret ≤ D_R² / η + 2 η Σ ‖gₜ‖*², which the best η makes 2 D_R G_R sqrt(2T)."""

    def __init__(self, regulariser: Regulariser, rate: float) -> None:
        super().__init__(regulariser.domain)
        self.regulariser = regulariser
        self.rate = positive("rate", rate)
        # A dual point: a weight too small for x to hold can still come back from its logarithm.
        self.theta = np.zeros(self.domain.dimension)

    @classmethod
    def tuned(cls, regulariser: Regulariser, rounds: int, G: float = 1.0) -> Self:
        """With the best η for that many gradients of dual norm at most G."""
        bounded(regulariser.domain)
        return cls(regulariser, math.sqrt(regulariser.range / (2 * rounds)) / G)

    def regret_bound(self, gradients: Array, u: Array) -> float:
        squares = np.sum(self.regulariser.dual_norms(gradients) ** 2)
        return self.regulariser.range / self.rate + 2 * self.rate * float(squares)


class RegularisedLeader(RegularisedLearner):
    """x = argmin over K of η ⟨Σ gₛ, x⟩ + R(x), which is the projection of θ = -η Σ gₛ."""

    def update(self, g: Array) -> None:
        self.theta = self.theta - self.rate * g
        self.x = self.regulariser.point(self.regulariser.project(self.theta))


class MirrorDescent(RegularisedLearner):
    """∇R(y) = ∇R(x) - η g, and x is the Bregman projection of y: the agile form."""

    def update(self, g: Array) -> None:
        self.theta = self.regulariser.project(self.theta - self.rate * g)
        self.x = self.regulariser.point(self.theta)
