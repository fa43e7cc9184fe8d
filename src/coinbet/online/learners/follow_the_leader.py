"""Follow the leader."""

from coinbet.online.domains import Array, Domain
from coinbet.online.hindsight import best_point
from coinbet.online.learners.base import Learner
from coinbet.online.losses import Linear, Losses


class FollowTheLeader(Learner):
    """x = argmin over K of Σ fₛ(x). Its regret can grow linearly.

    It is the one learner that needs the losses themselves. Unless they are linear, it keeps them
    all and calls the solver in every round.
    """

    def __init__(self, domain: Domain) -> None:
        super().__init__(domain)
        self.past: Losses | None = None

    def update(self, g: Array) -> None:
        self.observe(Linear(g))

    def observe(self, loss: Losses) -> None:
        self.past = loss if self.past is None else self.past + loss
        if isinstance(self.past, Linear):
            self.past = Linear(self.past.features.sum(axis=0))
        self.x = best_point(self.past, self.domain)
