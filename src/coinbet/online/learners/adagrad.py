"""AdaGrad: descent in the norm of H, a root of the gradients' second moments."""

from abc import abstractmethod
from typing import Self

import numpy as np

from coinbet.online.domains import Array, Domain
from coinbet.online.learners.base import Learner, Numbers, bounded, positive

DELTA = 1e-10  # On the whole space δ has only to keep H invertible.
MAX_FULL_DIMENSION = 1000  # Every round decomposes an n × n matrix.


class AdaGrad(Learner):
    """y = x - η H⁻¹ g, and x is the projection of y in the norm of H.

    Regret ≤ (D² / (2η) + η) Tr(H_T), which η = D makes 1.5 D Tr(H_T).
    """

    def __init__(self, domain: Domain, rate: float, delta: float = DELTA) -> None:
        super().__init__(domain)
        self.rate, self.delta = positive("rate", rate), positive("delta", delta)

    @classmethod
    def tuned(cls, domain: Domain) -> Self:
        """With η = D and δ = 1 / (2nD). It need not know the gradients' size or number."""
        D = cls._diameter(bounded(domain))
        return cls(domain, D, 1 / (2 * domain.dimension * D))

    def regret_bound(self, gradients: Array, u: Array) -> float:
        trace = float(np.sum(self._roots(gradients) + self.delta))
        return (self._diameter(self.domain) ** 2 / (2 * self.rate) + self.rate) * trace

    @staticmethod
    @abstractmethod
    def _diameter(domain: Domain) -> float:
        """The D of the bound."""

    @staticmethod
    @abstractmethod
    def _roots(gradients: Array) -> Array:
        """The eigenvalues of H_T - δI."""


def diagonal_step(
    x: Numbers, squares: Numbers, g: Numbers, rate: Numbers, delta: float
) -> tuple[Numbers, Numbers, Numbers]:
    """Returns y, the new Σ gₛ², and H."""
    squares = squares + g * g
    H = np.sqrt(squares) + delta
    return x - rate * (g / H), squares, H


class DiagonalAdaGrad(AdaGrad):
    """H = diag(sqrt(Σ gₛ²)) + δI. In its bound, D is D∞."""

    def __init__(self, domain: Domain, rate: float, delta: float = DELTA) -> None:
        super().__init__(domain, rate, delta)
        self.squares = np.zeros(domain.dimension)

    def update(self, g: Array) -> None:
        y, self.squares, H = diagonal_step(self.x, self.squares, g, self.rate, self.delta)
        self.x = self.domain.project(y, H)

    @staticmethod
    def _diameter(domain: Domain) -> float:
        return domain.width

    @staticmethod
    def _roots(gradients: Array) -> Array:
        return np.linalg.norm(gradients, axis=0)


class FullAdaGrad(AdaGrad):
    """H = (Σ gₛ gₛᵀ)^½ + δI. A round costs O(n³), so n is at most `MAX_FULL_DIMENSION`."""

    def __init__(self, domain: Domain, rate: float, delta: float = DELTA) -> None:
        if domain.dimension > MAX_FULL_DIMENSION:
            raise ValueError(
                f"full-matrix AdaGrad takes at most {MAX_FULL_DIMENSION} dimensions, "
                f"not {domain.dimension}: use DiagonalAdaGrad"
            )
        super().__init__(domain, rate, delta)
        self.outer_products = np.zeros((domain.dimension, domain.dimension))

    def update(self, g: Array) -> None:
        self.outer_products += np.outer(g, g)
        squares, axes = np.linalg.eigh(self.outer_products)
        # Below the rounding error an eigenvalue is noise, and may even be negative.
        noise = np.finfo(float).eps * squares[-1]
        eigenvalues = np.sqrt(np.maximum(squares, noise)) + self.delta
        y = self.x - self.rate * axes @ (axes.T @ g / eigenvalues)
        self.x = self.domain.project(y, axes * eigenvalues @ axes.T)

    @staticmethod
    def _diameter(domain: Domain) -> float:
        return domain.diameter

    @staticmethod
    def _roots(gradients: Array) -> Array:
        singular_values = np.linalg.svdvals(gradients)
        return np.pad(singular_values, (0, gradients.shape[1] - len(singular_values)))
