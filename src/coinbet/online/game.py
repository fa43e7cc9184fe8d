"""Playing a learner against losses, and its regret."""

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np

from coinbet.online.domains import Array, Domain
from coinbet.online.hindsight import best_point
from coinbet.online.learners import Learner
from coinbet.online.losses import Linear, Losses

#: Chooses a gradient, having seen the learner's offset from x₀ and the sum of the gradients so far.
Adversary = Callable[[Array, Array], Array]


@dataclass(frozen=True)
class Game:
    """What happened, round by round. `game[:t]` is its first t rounds."""

    losses: Losses
    suffered: Array  # fₜ(xₜ)
    gradients: Array  # ∇fₜ(xₜ)

    def __getitem__(self, rounds: slice) -> "Game":
        return Game(self.losses[rounds], self.suffered[rounds], self.gradients[rounds])

    def regret(self, domain: Domain) -> float:
        """Σ fₜ(xₜ) - min over K of Σ fₜ(x)."""
        return self.regret_to(best_point(self.losses, domain))

    def regret_to(self, u: Array) -> float:
        """Σ fₜ(xₜ) - Σ fₜ(u)."""
        return float(self.suffered.sum()) - self.losses(u)


def play(learner: Learner, losses: Losses) -> Game:
    suffered, gradients = np.empty(len(losses)), np.empty_like(losses.features)
    for t, loss in enumerate(losses):
        # The row of a linear loss is the gradient itself, which no learner may see beforehand.
        x = learner.predict(None if isinstance(loss, Linear) else loss.features[0])
        suffered[t], gradients[t] = loss(x), loss.gradient(x)
        learner.observe(loss)
    return Game(losses, suffered, gradients)


def play_against(learner: Learner, adversary: Adversary, rounds: int) -> Game:
    """Linear losses that are chosen after the learner has moved."""
    suffered, gradients = np.empty(rounds), np.empty((rounds, learner.domain.dimension))
    total = np.zeros(learner.domain.dimension)
    for t in range(rounds):
        x = learner.predict()
        g = adversary(x - learner.domain.centre, total)
        suffered[t], gradients[t], total = g @ x, g, total + g
        learner.update(g)
    return Game(Linear(gradients), suffered, gradients)
