"""The Krichevsky-Trofimov bettor, the simplest learner with no rate."""

import math

import numpy as np

from coinbet.online.domains import Array, Space
from coinbet.online.learners.base import Learner, positive


class KrichevskyTrofimov(Learner):
    """Bets the mean of the past coins -g, as a share of its wealth, on the whole space::

        W = W - ⟨g, x⟩
        x = -W Σ gₛ / (t + 1)

    Regret ≤ ‖u‖ sqrt(T log(1 + 24 T² ‖u‖² / W₀²)) + W₀, for every u at once.
    """

    def __init__(self, dimension: int, initial_wealth: float = 1.0) -> None:
        super().__init__(Space(dimension))
        self.wealth = self.initial_wealth = positive("initial_wealth", initial_wealth)
        self.total = np.zeros(dimension)
        self.t = 0

    def update(self, g: Array) -> None:
        length = np.linalg.norm(g)
        if not length <= 1 + 1e-9:  # A longer gradient could take more than all of the wealth.
            raise ValueError(f"the bettor needs gradients of length at most 1, not {length:.6g}")
        self.t += 1
        self.wealth -= float(g @ self.x)
        self.total = self.total + g
        self.x = -self.wealth * self.total / (self.t + 1)

    def regret_bound(self, gradients: Array, u: Array) -> float:
        T, r, W0 = len(gradients), float(np.linalg.norm(u)), self.initial_wealth
        return r * math.sqrt(T * math.log1p(24 * (T * r / W0) ** 2)) + W0
