"""Online to batch: one model from the many that a learner went through, without keeping them."""

import math
from abc import ABC, abstractmethod
from collections import Counter
from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass

import numpy as np

from coinbet.online.domains import Array
from coinbet.online.learners import Learner
from coinbet.online.losses import Hinge


@dataclass(frozen=True)
class Life:
    """One model of a conservative learner. It can have been wrong only in its last round."""

    model: Array
    survival: int  # The rounds in which it predicted, the one that replaced it included.
    erred: bool


def lives(learner: Learner, examples: Hinge) -> Iterator[Life]:
    """Run a learner conservatively: it hears only of the rounds that have a hinge loss."""
    model, survival = learner.predict(), 0
    for example in examples:
        survival += 1
        if example(model) > 0:
            yield Life(model, survival, erred=example.error_rate(model) > 0)
            learner.observe(example)
            model, survival = learner.predict(), 0
    yield Life(model, survival, erred=False)


class Rule(ABC):
    @abstractmethod
    def add(self, life: Life) -> None: ...

    @abstractmethod
    def model(self) -> Array: ...


def convert(learner: Learner, examples: Hinge, rules: Iterable[Rule]) -> list[Array]:
    """Each rule's model, from one pass."""
    if not len(examples):
        raise ValueError("there are no examples to learn from")
    rules = list(rules)
    for life in lives(learner, examples):
        for rule in rules:
            rule.add(life)
    return [rule.model() for rule in rules]


class Choice(Rule):
    """Keeps the one model with the highest score, and of equals the latest."""

    _best = -math.inf

    @abstractmethod
    def score(self, life: Life) -> float: ...

    def add(self, life: Life) -> None:
        if (score := self.score(life)) >= self._best:
            self._best, self._kept = score, life.model

    def model(self) -> Array:
        return self._kept


class Last(Choice):
    def score(self, life: Life) -> float:
        return 0


class LongestSurvivor(Choice):
    def score(self, life: Life) -> float:
        return life.survival


class BestOnValidation(Choice):
    def __init__(self, validation_loss: Callable[[Array], float]) -> None:
        self.validation_loss = validation_loss

    def score(self, life: Life) -> float:
        return -self.validation_loss(life.model)


class RandomRound(Choice):
    """The model of a round drawn uniformly."""

    def __init__(self, random: np.random.Generator) -> None:
        self.random = random

    def score(self, life: Life) -> float:
        # Of exponential clocks, each rings first with a chance proportional to its speed.
        return life.survival / self.random.exponential()


class Average(Rule):
    """The mean over the rounds."""

    def __init__(self) -> None:
        self.total, self.rounds = np.zeros(()), 0

    def add(self, life: Life) -> None:
        self.total = self.total + life.survival * life.model
        self.rounds += life.survival

    def model(self) -> Array:
        return self.total / self.rounds


class CutoffAverage(Rule):
    """Dekel, NeurIPS 2008: weight each model by max(s - k, 0), for the k with the least risk bound.

    k = 0 is the plain average, and the largest k the longest survivor. Models of equal survival s
    always have equal weights, so only their sum is kept: about sqrt(2T) vectors at most.
    """

    def __init__(self, delta: float = 0.05) -> None:
        """δ is the chance that the bound fails."""
        if not 0 < delta < 1:
            raise ValueError(f"delta must be between 0 and 1, not {delta!r}")
        self.delta = delta
        self.sums: dict[int, Array] = {}
        self.counts: Counter[int] = Counter()
        self.errors: Counter[int] = Counter()

    def add(self, life: Life) -> None:
        self.sums[life.survival] = self.sums.get(life.survival, 0) + life.model
        self.counts[life.survival] += 1
        self.errors[life.survival] += life.erred

    def risk_bounds(self) -> Array:
        """For k from 0 to max s - 1: L + sqrt(2 L log(T/δ) / B) + 7 log(T/δ) / B.

        B counts the rounds whose model had already survived k, and L is their error rate.
        """
        survivals = range(1, max(self.counts) + 1)
        outliving = _tail_sums([self.counts[s] for s in survivals])  # Models with s > k.
        B = _tail_sums(outliving)
        L = _tail_sums([self.errors[s] for s in survivals]) / B
        slack = math.log(B[0] / self.delta) / B
        return L + np.sqrt(2 * L * slack) + 7 * slack

    @property
    def cutoff(self) -> int:
        return int(np.argmin(self.risk_bounds()))

    def model(self, cutoff: int | None = None) -> Array:
        k = self.cutoff if cutoff is None else cutoff
        if not 0 <= k < max(self.sums):
            raise ValueError(f"cutoff must be from 0 to {max(self.sums) - 1}, not {k}")
        weights = np.maximum(np.array(list(self.sums)) - k, 0)
        B = weights @ [self.counts[s] for s in self.sums]
        return weights @ np.array(list(self.sums.values())) / B


def _tail_sums(values: list[int] | Array) -> Array:
    return np.cumsum(values[::-1], dtype=float)[::-1]
