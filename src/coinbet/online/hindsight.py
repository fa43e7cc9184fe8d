"""The best fixed point for losses that are all known."""

import numpy as np

from coinbet.online.domains import Array, Domain
from coinbet.online.losses import Linear, Losses


def best_point(losses: Losses, domain: Domain) -> Array:
    """argmin over K of Σ fₜ: in closed form for linear losses, else by an interior-point solver."""
    if isinstance(losses, Linear):
        return domain.minimise_linear(losses.features.sum(axis=0))

    import cvxpy  # Slow to import, and linear losses do without.

    x = cvxpy.Variable(domain.dimension)
    problem = cvxpy.Problem(cvxpy.Minimize(losses.objective(x)), domain.constraints(x))
    problem.solve(solver=cvxpy.CLARABEL)
    if problem.status != cvxpy.OPTIMAL:
        raise ArithmeticError(f"the solver found no best point: its status is {problem.status}")
    return domain.project(np.asarray(x.value, float))  # It may lie a rounding error outside K.
