"""Linear regression with the absolute loss, at every rate in one compiled pass over the rows.

The update rules are those of `learners`. There they take whole vectors; here Numba inlines them
into loops over single numbers, with the rates innermost, so that one instruction serves several.
"""

from abc import ABC, abstractmethod
from collections.abc import Sequence

import numba
import numpy as np

from coinbet.online.domains import Array
from coinbet.online.learners import adagrad, gradient_descent, pistol

#: The learners see half the absolute loss, as in Vowpal Wabbit and as PiSTOL needs.
SLOPE = 0.5

# Python's error model would test every divisor, which rules out vector instructions. Nothing is
# cached on disk, since Numba would not notice an edit to a rule in another file.
_compile = numba.njit(error_model="numpy")
_rate_at, _descend = _compile(gradient_descent.rate_at), _compile(gradient_descent.descend)
_diagonal_step = _compile(adagrad.diagonal_step)
_bet, _settle = _compile(pistol.bet), _compile(pistol.settle)


class Sweep(ABC):
    """One learner on the whole space, once for each rate."""

    def __init__(self, dimension: int, rates: Sequence[float] | Array) -> None:
        self.rates = np.array(rates, float)
        self.x = np.zeros((dimension, len(self.rates)))  # One column a rate.
        self.total_loss = np.zeros(len(self.rates))
        self.rounds = 0

    def learn(self, features: Array, targets: Array) -> None:
        """Predict each of these rows, and then learn from it."""
        if features.shape != (len(targets), len(self.x)):  # Compiled loops check no index.
            raise ValueError(f"expected {len(targets)} × {len(self.x)}, not {features.shape}")
        self._learn(np.ascontiguousarray(features, float), np.ascontiguousarray(targets, float))
        self.rounds += len(targets)

    @property
    def progressive_loss(self) -> Array:
        """For each rate, the mean absolute error of the predictions so far."""
        return self.total_loss / self.rounds

    @abstractmethod
    def _learn(self, features: Array, targets: Array) -> None: ...


class GradientDescentSweep(Sweep):
    def __init__(self, dimension: int, rates: Sequence[float] | Array, decay: bool = False) -> None:
        super().__init__(dimension, rates)
        self.decay = decay

    def _learn(self, features: Array, targets: Array) -> None:
        _gradient_descent(
            features, targets, self.x, self.total_loss, self.rates, self.rounds, self.decay
        )


class AdaGradSweep(Sweep):
    def __init__(self, dimension: int, rates: Sequence[float] | Array) -> None:
        super().__init__(dimension, rates)
        self.squares = np.zeros_like(self.x)

    def _learn(self, features: Array, targets: Array) -> None:
        _adagrad(features, targets, self.x, self.total_loss, self.rates, self.squares)


class PiSTOLSweep(Sweep):
    """A sweep of one, whose rate is NaN. `x` is the last point that it predicted with."""

    def __init__(self, dimension: int) -> None:
        super().__init__(dimension, [np.nan])
        self.M = np.full(dimension, pistol.UNSEEN)
        self.A, self.theta = np.zeros(dimension), np.zeros(dimension)

    def _learn(self, features: Array, targets: Array) -> None:
        _pistol(features, targets, self.x, self.total_loss, self.M, self.A, self.theta)


@_compile
def _suffer(row: Array, target: float, x: Array, total_loss: Array, slopes: Array) -> None:
    """For each rate, add this row's loss, and leave its slope in `slopes`."""
    for r in range(len(slopes)):
        slopes[r] = 0
    for i in range(len(row)):
        for r in range(len(slopes)):
            slopes[r] += row[i] * x[i, r]
    for r in range(len(slopes)):
        error = slopes[r] - target
        total_loss[r] += abs(error)
        slopes[r] = SLOPE * np.sign(error)


@_compile
def _gradient_descent(
    features: Array, targets: Array, x: Array, loss: Array, rates: Array, done: int, decay: bool
) -> None:
    slopes, current = np.empty(len(rates)), np.empty(len(rates))
    for t in range(len(targets)):
        _suffer(features[t], targets[t], x, loss, slopes)
        for r in range(len(rates)):
            current[r] = _rate_at(done + t + 1, rates[r], decay)
        for i in range(len(x)):
            feature = features[t, i]
            for r in range(len(rates)):
                x[i, r] = _descend(x[i, r], slopes[r] * feature, current[r])


@_compile
def _adagrad(
    features: Array, targets: Array, x: Array, loss: Array, rates: Array, squares: Array
) -> None:
    slopes = np.empty(len(rates))
    for t in range(len(targets)):
        _suffer(features[t], targets[t], x, loss, slopes)
        for i in range(len(x)):
            feature = features[t, i]
            for r in range(len(rates)):
                x[i, r], squares[i, r], _ = _diagonal_step(
                    x[i, r], squares[i, r], slopes[r] * feature, rates[r], adagrad.DELTA
                )


@_compile
def _pistol(
    features: Array, targets: Array, x: Array, loss: Array, M: Array, A: Array, theta: Array
) -> None:
    slopes = np.empty(1)
    for t in range(len(targets)):
        for i in range(len(x)):
            x[i, 0], M[i] = _bet(M[i], A[i], theta[i], features[t, i], pistol.ALPHA, pistol.BETA)
        _suffer(features[t], targets[t], x, loss, slopes)
        for i in range(len(x)):
            A[i], theta[i] = _settle(A[i], theta[i], slopes[0] * features[t, i])
