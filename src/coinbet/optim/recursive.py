"""Recursive: one bettor for the whole model, whose betting fractions are themselves learned."""

import math

import torch
from torch import Tensor
from torch.optim.optimizer import ParamsT

from coinbet.optim.base import BettingOptimizer, Group, check_number
from coinbet.optim.blocks import Tensors
from coinbet.optim.cohort import Cohort, Scalars, commit, total
from coinbet.optim.inner import INNER_LEARNERS, InnerLearner


class Recursive(BettingOptimizer):
    """Cutkosky and Sarlós, "Matrix-Free Preconditioning in Online Learning", ICML 2019.

    With gradient g, offset u from the initial weights, and sums over all parameters::

        G = max(G, ‖g‖₁)
        c = ⟨clip(v, ½), g⟩ / G        the share of wealth lost
        W = W (1 - c)
        v = inner(½ g / (1 - c))
        u = W clip(v, ½)

    The authors' code takes c from the unclipped v, which can make the wealth negative. A step
    whose gradient is not finite, or that would overflow, is skipped. `statistics()["wealth"]` is W.

    Args:
        params: parameters, or groups that may set `lr`, `weight_decay`, `eta` and `inner_wealth`.
        initial_wealth: W at the start. Too much wrecks the initialisation; too little costs steps.
        lr: multiplies every step. It is there for schedulers and groups, not for tuning.
        inner: the learner of v, "scinol" or "ons".
        inner_wealth: that learner's initial wealth; None for its default.
        eta: how boldly that learner bets; None for its default.
        average: add to u a running average a of past offsets, with N = 0.9 N + ‖g‖₁² and
            a = a + (‖g‖₁² / N) (u - a).
        weight_decay: decoupled, as in AdamW, but note that lr is 1 here.
        compile: whether to fuse the step. None fuses large models and long runs.
    """

    _shared_options = ("initial_wealth", "inner", "average")

    def __init__(
        self,
        params: ParamsT,
        initial_wealth: float = 1.0,
        lr: float | Tensor = 1.0,
        inner: str = "scinol",
        inner_wealth: float | None = None,
        eta: float | None = None,
        average: bool = False,
        weight_decay: float = 0.0,
        *,
        compile: bool | None = None,
    ) -> None:
        if not isinstance(inner, str) or inner not in INNER_LEARNERS:
            raise ValueError(f"inner must be one of {', '.join(INNER_LEARNERS)}, not {inner!r}")
        if not isinstance(average, bool):
            raise ValueError(f"average must be True or False, not {average!r}")
        learner = INNER_LEARNERS[inner]
        defaults = {
            "initial_wealth": initial_wealth,
            "lr": lr,
            "inner": inner,
            "inner_wealth": learner.default_wealth if inner_wealth is None else inner_wealth,
            "eta": learner.default_eta if eta is None else eta,
            "average": average,
            "weight_decay": weight_decay,
        }
        super().__init__(params, defaults, compile)

    def _check_options(self, options: Group) -> None:
        super()._check_options(options)
        for name in ("initial_wealth", "inner_wealth", "eta"):
            check_number(name, options[name])

    def _initial_state(self, group: Group, role: str | None = None) -> dict[str, float]:
        state = INNER_LEARNERS[group["inner"]].initial_state(group["inner_wealth"])
        if group["average"]:
            state.pop("fraction", None)  # only a cache; this keeps the state at 20 bytes a weight
            state["average"] = 0.0
        return state

    def _initial_shared(self) -> dict[str, float]:
        shared = {"wealth": self.defaults["initial_wealth"], "max_norm": 1e-8}
        return {**shared, "square_norms": 0.0} if self.defaults["average"] else shared

    def _play(self, cohorts: list[Cohort], shared: Tensors) -> tuple[Tensors, Tensor, Tensor]:
        learner = INNER_LEARNERS[self.defaults["inner"]]
        norm, loss = total(cohorts, [c.measure(_measure, _options(c), learner) for c in cohorts])
        learned, scalars = _settle_bet(shared, norm, loss, *_limits(cohorts))

        sums = []
        for cohort in cohorts:
            # A parameter that had no gradient for a while still holds the bet of an older wealth.
            staked = cohort.scalar(cohort.states[0].get("staked_wealth", 0.0))
            arguments: Scalars = {**scalars, **_options(cohort), "staked": staked}
            sums.append(cohort.update(_update, arguments, learner))
            valid, wealth = cohort.scalar(scalars["valid"]), cohort.scalar(scalars["wealth"])
            cohort.record(staked_wealth=torch.where(valid > 0, wealth, staked))
        distance, skipped = total(cohorts, sums)
        return learned, distance, skipped


def _options(cohort: Cohort) -> Scalars:
    return {name: cohort.group[name] for name in ("eta", "inner_wealth")}


def _limits(cohorts: list[Cohort]) -> tuple[float, float]:
    """The largest gradient norm and wealth with which no state and no offset can overflow."""
    state = torch.finfo(min((c.dtype for c in cohorts), key=lambda dtype: dtype.itemsize))
    # A running sum stops growing at 2 / eps times its terms, which are squares of gradients.
    norm = math.sqrt(state.max * state.eps) / 4
    return norm, min(torch.finfo(c.weight_dtype).max for c in cohorts) / 4


def _settle_bet(
    shared: Tensors, norm: Tensor, loss: Tensor, norm_limit: float, wealth_limit: float
) -> tuple[Tensors, Tensors]:
    """The outer bettor. Returns its new state and the scalars that `_update` needs."""
    G = torch.maximum(shared["max_norm"], norm)
    kept = 1 - loss / G
    W = (shared["wealth"] * kept).clamp_min(torch.finfo(kept.dtype).tiny)
    valid = (norm <= norm_limit) & (shared["wealth"].clamp_min(wealth_limit) >= W)  # NaN fails
    new = {"wealth": W, "max_norm": G}
    scalars = {**new, "valid": valid, "z_scale": 0.5 / kept}
    if "square_norms" in shared:
        N = new["square_norms"] = 0.9 * shared["square_norms"] + norm * norm
        scalars["average_rate"] = torch.where(N > 0, norm * norm / N, 0)
    return {name: torch.where(valid, new[name], shared[name]) for name in new}, scalars


def _played(learner: InnerLearner, state: Tensors, scalars: Tensors) -> Tensor:
    return learner.fraction(state, scalars).clamp(-0.5, 0.5)


def _measure(grad: Tensor, state: Tensors, scalars: Tensors, learner: InnerLearner) -> Tensor:
    played = _played(learner, state, scalars)
    g = grad.to(played.dtype)
    return torch.stack([g.abs().sum(), (played * g).sum()])


def _update(
    weights: Tensor, grad: Tensor, state: Tensors, scalars: Tensors, learner: InnerLearner
) -> Tensor:
    z = grad.to(scalars["z_scale"].dtype) * scalars["z_scale"]
    new_state = learner.learn(state, z, scalars)
    u = scalars["wealth"] * _played(learner, new_state, scalars)
    move = u - scalars["staked"] * _played(learner, state, scalars)
    if "average" in state:
        drift = scalars["average_rate"] * (u - state["average"])
        new_state["average"] = state["average"] + drift
        move = move + drift
    return commit(weights, state, scalars, new_state, move, scalars["valid"] > 0)
