"""A PyTorch optimizer, such as Recursive or COCOB, as a learner on the whole space."""

from collections.abc import Callable
from typing import Any

from coinbet.online.domains import Array, Space
from coinbet.online.learners.base import Learner


class FromOptimizer(Learner):
    """`FromOptimizer(Recursive, 100, eta=1)`. The options go to the optimizer's constructor."""

    def __init__(self, optimizer: Callable[..., Any], dimension: int, **options: Any) -> None:
        import torch  # Here, so that the other learners do without it.

        super().__init__(Space(dimension))
        weights = torch.zeros(dimension, dtype=torch.float64)
        weights.grad = torch.zeros_like(weights)
        self.optimizer = optimizer([weights], **options)
        self._weights, self._gradient = weights.numpy(), weights.grad.numpy()  # Views.

    def update(self, g: Array) -> None:
        self._gradient[:] = g
        self.optimizer.step()
        self.x = self._weights.copy()
