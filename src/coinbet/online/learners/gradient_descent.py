"""Online gradient descent."""

import math
from typing import Self

import numpy as np

from coinbet.online.domains import Array, Domain
from coinbet.online.learners.base import Learner, Numbers, bounded, positive


def rate_at(t: Numbers, rate: Numbers, decay: bool) -> Numbers:
    """ηₜ, for rounds counted from 1."""
    return rate / np.sqrt(t) if decay else rate


def descend(x: Numbers, g: Numbers, rate: Numbers) -> Numbers:
    return x - rate * g


class GradientDescent(Learner):
    """x = Π(x - ηₜ g), where ηₜ is η, or η / √t with `decay`.

    Regret ≤ D² / (2 η_T) + Σ ηₜ ‖gₜ‖² / 2, which the best constant η makes G D √T.
    """

    def __init__(self, domain: Domain, rate: float, decay: bool = False) -> None:
        super().__init__(domain)
        self.rate, self.decay = positive("rate", rate), decay
        self.t = 0

    @classmethod
    def tuned(cls, domain: Domain, rounds: int, G: float = 1.0) -> Self:
        """With the best constant η for that many gradients of length at most G."""
        return cls(domain, bounded(domain).diameter / (G * math.sqrt(rounds)))

    def update(self, g: Array) -> None:
        self.t += 1
        self.x = self.domain.project(descend(self.x, g, rate_at(self.t, self.rate, self.decay)))

    def regret_bound(self, gradients: Array, u: Array) -> float:
        t = np.arange(1, len(gradients) + 1)
        rates = rate_at(t, np.full(len(t), self.rate), self.decay)
        return (self.domain.diameter**2 / rates[-1] + rates @ np.sum(gradients**2, axis=1)) / 2
