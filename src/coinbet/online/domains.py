"""The convex sets K in which a learner plays."""

import math
from abc import ABC, abstractmethod
from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import NDArray
from scipy import optimize

Array = NDArray[np.float64]


@dataclass(frozen=True)
class Domain(ABC):
    dimension: int

    def __post_init__(self) -> None:
        for name, value in vars(self).items():
            if not 0 < value < math.inf:
                raise ValueError(f"{name} must be positive and finite, not {value!r}")

    @property
    def centre(self) -> Array:
        """x₀, where every learner starts."""
        return np.zeros(self.dimension)

    @property
    @abstractmethod
    def diameter(self) -> float:
        """D, the largest Euclidean distance between two points."""

    @property
    @abstractmethod
    def width(self) -> float:
        """D∞, the largest difference between two points in one coordinate."""

    @abstractmethod
    def project(self, y: Array, H: Array | float = 1.0) -> Array:
        """The x in K with the least (x - y)ᵀ H (x - y).

        H is positive definite: a matrix, its diagonal, or a number for the Euclidean projection.
        """

    @abstractmethod
    def minimise_linear(self, g: Array) -> Array:
        """An x in K with the least ⟨g, x⟩; the centre if g is 0."""

    @abstractmethod
    def constraints(self, x: Any) -> list[Any]:
        """K, as constraints on a CVXPY variable."""


@dataclass(frozen=True)
class Space(Domain):
    """All of ℝⁿ."""

    diameter = width = math.inf

    def project(self, y: Array, H: Array | float = 1.0) -> Array:
        return y

    def minimise_linear(self, g: Array) -> Array:
        if g.any():
            raise ValueError("a linear loss has no minimum on the whole space")
        return self.centre

    def constraints(self, x: Any) -> list[Any]:
        return []


@dataclass(frozen=True)
class Ball(Domain):
    """‖x‖₂ ≤ radius."""

    radius: float = 1.0

    @property
    def diameter(self) -> float:
        return 2 * self.radius

    @property
    def width(self) -> float:
        return 2 * self.radius

    def project(self, y: Array, H: Array | float = 1.0) -> Array:
        length = np.linalg.norm(y)
        if length <= self.radius:
            return y
        if np.ndim(H) == 0:
            return y * (self.radius / length)
        if np.ndim(H) == 2:  # A ball looks the same along H's own axes, where H is diagonal.
            eigenvalues, axes = np.linalg.eigh(H)
            return axes @ self.project(axes.T @ y, eigenvalues)

        # x = (H + λI)⁻¹ H y, for the multiplier λ that puts it on the sphere.
        def excess(multiplier: float) -> float:
            return float(np.linalg.norm(y * (H / (H + multiplier))) - self.radius)

        enough = 2 * np.max(H) * length / self.radius
        multiplier = optimize.brentq(excess, 0, enough, xtol=1e-15 * np.min(H), maxiter=1000)
        return y * (H / (H + multiplier))

    def minimise_linear(self, g: Array) -> Array:
        return -self.radius * unit(g)

    def constraints(self, x: Any) -> list[Any]:
        import cvxpy

        return [cvxpy.norm(x) <= self.radius]


@dataclass(frozen=True)
class Box(Domain):
    """|xᵢ| ≤ radius in every coordinate."""

    radius: float = 1.0

    @property
    def diameter(self) -> float:
        return self.width * math.sqrt(self.dimension)

    @property
    def width(self) -> float:
        return 2 * self.radius

    def project(self, y: Array, H: Array | float = 1.0) -> Array:
        clipped = np.clip(y, -self.radius, self.radius)
        if np.ndim(H) < 2 or np.array_equal(clipped, y):
            return clipped
        root, bounds = _root(H), (-self.radius, self.radius)
        return optimize.lsq_linear(root, root @ y, bounds, "bvls", tol=1e-14).x

    def minimise_linear(self, g: Array) -> Array:
        return -self.radius * np.sign(g)

    def constraints(self, x: Any) -> list[Any]:
        return [x >= -self.radius, x <= self.radius]


@dataclass(frozen=True)
class Simplex(Domain):
    """Probability vectors: x ≥ 0 and Σ xᵢ = 1."""

    diameter = math.sqrt(2)
    width = 1.0

    @property
    def centre(self) -> Array:
        return np.full(self.dimension, 1 / self.dimension)

    def project(self, y: Array, H: Array | float = 1.0) -> Array:
        if np.ndim(H) == 2:
            # On the simplex x - y = (I - y1ᵀ) x, so the distance is ‖Bx‖. That is homogeneous,
            # so the z ≥ 0 with the least ‖Bz‖² + (Σz - 1)² is a multiple of the answer.
            B = _root(H) @ (np.eye(self.dimension) - y[:, None])
            rows = np.vstack([B / (np.linalg.norm(B) or 1), np.ones(self.dimension)])
            z, _ = optimize.nnls(rows, np.append(np.zeros(self.dimension), 1))
            return z / z.sum()
        # x = max(y - λ / H, 0). Each guess at which coordinates stay positive gives a λ that is
        # too small, except the right one, which keeps those with the largest H y.
        diagonal = np.broadcast_to(H, y.shape)
        order = np.argsort(-diagonal * y)
        multiplier = np.max((np.cumsum(y[order]) - 1) / np.cumsum(1 / diagonal[order]))
        return np.maximum(y - multiplier / diagonal, 0)

    def minimise_linear(self, g: Array) -> Array:
        least = g == g.min()
        return least / least.sum()

    def constraints(self, x: Any) -> list[Any]:
        return [x >= 0, x.sum() == 1]


def unit(vector: Array) -> Array:
    """Its direction; 0 stays 0."""
    return vector / (np.linalg.norm(vector) or 1)


def _root(H: Array | float) -> Array:
    """R with ‖Rx‖² proportional to xᵀHx, and of a size that suits the solvers' tolerances."""
    return np.linalg.cholesky(np.divide(H, np.max(H)), upper=True)
