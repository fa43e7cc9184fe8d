"""COCOB-Backprop: every weight is a bettor of its own."""

import torch
from torch import Tensor
from torch.optim.optimizer import ParamsT

from coinbet.optim.base import BettingOptimizer, Group, check_number, mean
from coinbet.optim.blocks import Tensors
from coinbet.optim.cohort import Cohort, commit, total

_INITIAL_STATE = {"max_gradient": 1e-8, "absolute_sum": 0.0, "reward": 0.0, "negative_sum": 0.0}


class COCOB(BettingOptimizer):
    """Orabona and Tommasi, "Training Deep Networks without Learning Rates Through Coin Betting",
    NeurIPS 2017, Algorithm 2.

    For each weight, with gradient g and offset u from its initial value::

        L = max(L, |g|)
        A = A + |g|
        R = max(R - g u, 0)
        θ = θ - g
        u = θ (L + R) / (L max(A + L, α L))

    A weight whose gradient is not finite, or whose update would overflow, sits that step out.
    `statistics()["wealth"]` is the mean of (L + R) / L over the weights, and starts at 1.

    Args:
        params: parameters, or groups that may set any of the next three arguments.
        alpha: the first step moves a weight by 1 / alpha. All values up to 2 act alike.
        lr: multiplies every step. It is there for schedulers and groups, not for tuning.
        weight_decay: decoupled, as in AdamW, but note that lr is 1 here.
        compile: whether to fuse the step. None fuses large models and long runs.
    """

    def __init__(
        self,
        params: ParamsT,
        alpha: float = 100.0,
        lr: float | Tensor = 1.0,
        weight_decay: float = 0.0,
        *,
        compile: bool | None = None,
    ) -> None:
        super().__init__(params, {"alpha": alpha, "lr": lr, "weight_decay": weight_decay}, compile)

    def _check_options(self, options: Group) -> None:
        super()._check_options(options)
        check_number("alpha", options["alpha"])

    def _initial_state(self, group: Group, role: str | None = None) -> dict[str, float]:
        return _INITIAL_STATE

    def _initial_shared(self) -> dict[str, float]:
        return {"wealth": 1.0}

    def _play(self, cohorts: list[Cohort], shared: Tensors) -> tuple[Tensors, Tensor, Tensor]:
        sums = [cohort.update(_update, {"alpha": cohort.group["alpha"]}) for cohort in cohorts]
        distance, skipped, wealth = total(cohorts, sums)
        size = sum(cohort.size for cohort in cohorts)
        mean_wealth = torch.where(skipped < size, mean(wealth, size - skipped), shared["wealth"])
        return {"wealth": mean_wealth}, distance, skipped


def _bet(state: Tensors, alpha: Tensor) -> tuple[Tensor, Tensor]:
    """The two factors of u, fraction and wealth. As one quotient it would overflow at L = 1e18."""
    L, A, theta = state["max_gradient"], state["absolute_sum"], state["negative_sum"]
    return theta / torch.maximum(A + L, alpha * L), 1 + state["reward"] / L


def _update(weights: Tensor, grad: Tensor, state: Tensors, scalars: Tensors) -> Tensor:
    alpha = scalars["alpha"]
    g = grad.to(alpha.dtype)
    u = torch.mul(*_bet(state, alpha))  # cheaper to compute again than to read from memory
    L = torch.maximum(state["max_gradient"], g.abs())
    A = state["absolute_sum"] + g.abs()
    new_state = {
        "max_gradient": L,
        "absolute_sum": A,
        "reward": (state["reward"] - g * u).clamp_min(0),
        "negative_sum": state["negative_sum"] - g,
    }
    fraction, wealth = _bet(new_state, alpha)
    # Any other overflow shows in the move, which `commit` checks.
    valid = torch.maximum(A + L, alpha * L) <= torch.finfo(g.dtype).max
    return commit(weights, state, scalars, new_state, fraction * wealth - u, valid, wealth)
