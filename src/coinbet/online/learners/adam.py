"""Adam, as an online learner."""

import numpy as np

from coinbet.online.domains import Array, Domain
from coinbet.online.learners.base import Learner, positive
from coinbet.online.learners.gradient_descent import rate_at


class Adam(Learner):
    """Descent along the gradients' running mean, in the norm of their running root mean square.

    With β₁ = 0, β₂ → 1 and `decay`, which makes the rate η / √t, it is diagonal AdaGrad. It has no
    regret bound: the published proof is wrong (Reddi, Kale and Kumar, ICLR 2018).
    """

    def __init__(
        self,
        domain: Domain,
        rate: float,
        betas: tuple[float, float] = (0.9, 0.999),
        epsilon: float = 1e-8,
        decay: bool = False,
    ) -> None:
        if not all(0 <= beta < 1 for beta in betas):
            raise ValueError(f"betas must be at least 0 and below 1, not {betas!r}")
        super().__init__(domain)
        self.rate, self.epsilon = positive("rate", rate), positive("epsilon", epsilon)
        self.betas, self.decay = betas, decay
        self.m = self.v = np.zeros(domain.dimension)
        self.t = 0

    def update(self, g: Array) -> None:
        beta1, beta2 = self.betas
        self.t += 1
        self.m = beta1 * self.m + (1 - beta1) * g
        self.v = beta2 * self.v + (1 - beta2) * g * g
        mean = self.m / (1 - beta1**self.t)
        H = np.sqrt(self.v / (1 - beta2**self.t)) + self.epsilon
        self.x = self.domain.project(self.x - rate_at(self.t, self.rate, self.decay) * mean / H, H)
