"""Strongly convex functions R on a domain, least at its centre."""

import math
from abc import ABC, abstractmethod

import numpy as np
from scipy.special import log_softmax

from coinbet.online.domains import Array, Ball, Box, Domain, Simplex


class Regulariser(ABC):
    """A dual point θ stands for the x with ∇R(x) = θ."""

    def __init__(self, domain: Domain) -> None:
        self.domain = domain

    @property
    @abstractmethod
    def range(self) -> float:
        """D_R², the largest minus the least value of R on K."""

    @abstractmethod
    def dual_norms(self, gradients: Array) -> Array:
        """‖g‖* of each row, dual to the norm in which R is 1-strongly convex."""

    @abstractmethod
    def project(self, theta: Array) -> Array:
        """The Bregman projection onto K, from a dual point to a dual point."""

    @abstractmethod
    def point(self, theta: Array) -> Array:
        """The x with ∇R(x) = θ."""


class Euclidean(Regulariser):
    """R = ½ ‖x - x₀‖², so ∇R = x - x₀."""

    @property
    def range(self) -> float:
        if isinstance(self.domain, Simplex):
            return (1 - 1 / self.domain.dimension) / 2
        symmetric = isinstance(self.domain, Ball | Box)
        return (self.domain.diameter / 2 if symmetric else self.domain.diameter) ** 2 / 2

    def dual_norms(self, gradients: Array) -> Array:
        return np.linalg.norm(gradients, axis=-1)

    def project(self, theta: Array) -> Array:
        return self.domain.project(self.point(theta)) - self.domain.centre

    def point(self, theta: Array) -> Array:
        return self.domain.centre + theta


class Entropic(Regulariser):
    """R = Σ (xᵢ log xᵢ - xᵢ) on the simplex, so ∇R = log x and the projection normalises."""

    def __init__(self, domain: Domain) -> None:
        if not isinstance(domain, Simplex):
            raise ValueError(f"the entropic regulariser needs a Simplex, not {domain}")
        super().__init__(domain)

    @property
    def range(self) -> float:
        return math.log(self.domain.dimension)

    def dual_norms(self, gradients: Array) -> Array:
        return np.abs(gradients).max(axis=-1)

    def project(self, theta: Array) -> Array:
        return log_softmax(theta)

    def point(self, theta: Array) -> Array:
        return np.exp(theta)
