"""The interface of every learner."""

import math
from abc import ABC, abstractmethod
from typing import Any

from coinbet.online.domains import Array, Domain
from coinbet.online.losses import Losses

#: A rule that `coinbet.online.sweep` also compiles takes arrays here, and single numbers there.
Numbers = Any


class Learner(ABC):
    """Each round, call `predict`, and then `update` with the gradient or `observe` with the loss.

    A learner replaces `x` and never writes into it, so a caller may keep the points it was given.
    """

    def __init__(self, domain: Domain) -> None:
        self.domain = domain
        self.x = domain.centre

    def predict(self, features: Array | None = None) -> Array:
        """xₜ. A linear model knows this round's features by now; only PiSTOL uses them."""
        return self.x

    @abstractmethod
    def update(self, g: Array) -> None:
        """Learn from the gradient at xₜ."""

    def observe(self, loss: Losses) -> None:
        self.update(loss.gradient(self.x))

    def regret_bound(self, gradients: Array, u: Array) -> float:
        """The most regret to u that these gradients allow; infinite where nothing is known."""
        return math.inf


def positive(name: str, value: float) -> float:
    if not 0 < value < math.inf:
        raise ValueError(f"{name} must be positive and finite, not {value!r}")
    return value


def bounded(domain: Domain) -> Domain:
    if math.isinf(domain.diameter):
        raise ValueError("the theory's rate needs a bounded domain: choose a rate yourself")
    return domain
