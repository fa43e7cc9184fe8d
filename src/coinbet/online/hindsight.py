"""The best fixed point for losses that are all known."""

import numpy as np

from coinbet.online.domains import Array, Domain
from coinbet.online.losses import Linear, Losses


def best_point(losses: Losses, domain: Domain) -> Array:
    """argmin over K of Σ fₜ: in closed form for linear losses, and otherwise by a solver."""
    if isinstance(losses, Linear):
        return domain.minimise_linear(losses.features.sum(axis=0))

    import cvxpy  # Slow to import, and linear losses do without.

    x = cvxpy.Variable(domain.dimension)
    problem = cvxpy.Problem(cvxpy.Minimize(losses.objective(x)), domain.constraints(x))
    # Named, since through SciPy's solver CVXPY 1.10 gets hinge losses wrong.
    problem.solve(solver=cvxpy.CLARABEL)
    # Where the losses can just be fitted exactly, it may stop a few digits short. CVXPY then warns.
    if problem.status not in (cvxpy.OPTIMAL, cvxpy.OPTIMAL_INACCURATE):
        raise ArithmeticError(f"the solver found no best point: its status is {problem.status}")
    return domain.project(np.asarray(x.value, float))  # It may lie a rounding error outside K.
