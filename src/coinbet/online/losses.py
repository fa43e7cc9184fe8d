"""Sequences of convex losses fₜ(x) = ℓ(⟨φₜ, x⟩, yₜ), with features φₜ and targets yₜ."""

from abc import ABC, abstractmethod
from collections.abc import Iterator
from typing import Any, Self

import numpy as np
from numpy.typing import ArrayLike

from coinbet.online.domains import Array


class Losses(ABC):
    """One row of `features` a round. Slicing and iterating give shorter sequences."""

    def __init__(self, features: ArrayLike, targets: ArrayLike | None = None) -> None:
        self.features = np.array(features, float, copy=None, ndmin=2)
        rounds = len(self.features)
        self.targets = np.zeros(rounds) if targets is None else np.asarray(targets, float)
        if self.features.ndim != 2 or self.targets.shape != (rounds,):
            raise ValueError(
                "expected one row of features and one target a round, not shapes "
                f"{self.features.shape} and {self.targets.shape}"
            )

    @abstractmethod
    def _loss(self, predictions: Array) -> Array:
        """ℓ, round by round."""

    @abstractmethod
    def _slope(self, predictions: Array) -> Array:
        """A subgradient of ℓ in the prediction."""

    @abstractmethod
    def objective(self, x: Any) -> Any:
        """Σ fₜ(x) for a CVXPY variable."""

    def __call__(self, x: Array) -> float:
        """Σ fₜ(x)."""
        return float(self._loss(self.features @ x).sum())

    def gradient(self, x: Array) -> Array:
        """A subgradient of Σ fₜ at x."""
        return self._slope(self.features @ x) @ self.features

    def __len__(self) -> int:
        return len(self.targets)

    def __getitem__(self, rounds: slice) -> Self:
        return type(self)(self.features[rounds], self.targets[rounds])

    def __iter__(self) -> Iterator[Self]:
        return (self[t : t + 1] for t in range(len(self)))

    def __add__(self, later: Self) -> Self:
        if type(later) is not type(self):
            raise ValueError(f"{type(later).__name__} losses cannot follow {type(self).__name__}")
        features = np.vstack([self.features, later.features])
        return type(self)(features, np.append(self.targets, later.targets))


class Linear(Losses):
    """⟨φ, x⟩: each round's gradient is its row. No convex loss is harder for a learner."""

    def _loss(self, predictions: Array) -> Array:
        return predictions

    def _slope(self, predictions: Array) -> Array:
        return np.ones_like(predictions)

    def objective(self, x: Any) -> Any:
        return self.features.sum(axis=0) @ x


class Absolute(Losses):
    """|⟨φ, x⟩ - y|."""

    def _loss(self, predictions: Array) -> Array:
        return np.abs(predictions - self.targets)

    def _slope(self, predictions: Array) -> Array:
        return np.sign(predictions - self.targets)

    def objective(self, x: Any) -> Any:
        import cvxpy

        return cvxpy.norm1(self.features @ x - self.targets)


class Squared(Losses):
    """½ (⟨φ, x⟩ - y)²."""

    def _loss(self, predictions: Array) -> Array:
        return (predictions - self.targets) ** 2 / 2

    def _slope(self, predictions: Array) -> Array:
        return predictions - self.targets

    def objective(self, x: Any) -> Any:
        import cvxpy

        return cvxpy.sum_squares(self.features @ x - self.targets) / 2


class Hinge(Losses):
    """max(1 - y ⟨φ, x⟩, 0), for labels y of -1 or 1."""

    def __init__(self, features: ArrayLike, targets: ArrayLike) -> None:
        super().__init__(features, targets)
        if np.count_nonzero(np.abs(self.targets) != 1):  # A label of 0 would teach nothing.
            raise ValueError("the hinge loss needs labels of -1 and 1: for 0 and 1, pass 2 y - 1")

    def _loss(self, predictions: Array) -> Array:
        return np.maximum(1 - self.targets * predictions, 0)

    def _slope(self, predictions: Array) -> Array:
        return -self.targets * (self.targets * predictions < 1)

    def objective(self, x: Any) -> Any:
        import cvxpy

        return cvxpy.sum(cvxpy.pos(1 - cvxpy.multiply(self.targets, self.features @ x)))

    def error_rate(self, x: Array) -> float:
        """The share of labels that x gets wrong. A prediction of 0 is wrong."""
        return np.count_nonzero(self.targets * (self.features @ x) <= 0) / len(self)
