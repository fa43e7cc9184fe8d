"""Wager: bettors learn the learning rates of Muon and Adam."""

import math
import warnings
from functools import partial, reduce

import torch
from torch import Tensor
from torch.optim.optimizer import ParamsT

from coinbet.optim import sharding
from coinbet.optim.base import BettingOptimizer, Group, check_number
from coinbet.optim.blocks import MatrixPack, Tensors
from coinbet.optim.cohort import Cohort, commit, total
from coinbet.optim.fusion import Kernel
from coinbet.optim.orthogonal import orthogonalise_
from coinbet.optim.roles import HIDDEN, ROLES, assign_roles, check_hidden

_MOMENTUM = 0.9
_SQUARE_DECAY = 0.99
_EPS = 1e-8
_OUTCOME_DECAY = 0.95
_OPTIMISM_SPAN = 100  # reversals
_LAST_SEARCH_PACE = 0.75  # a run that ended in mid-search would keep only its last step
_FULL_PACE_STEPS = 100  # where the length of the run is not known
_BETTOR = "wealth", "outcome", "outcome_norm", "reversals"


class Wager(BettingOptimizer):
    """A direction that needs a learning rate, and bettors that learn the rate.

    As in Mechanic (Cutkosky, Defazio and Mehta, NeurIPS 2023), the offset from the initial weights
    is u = W Δ, where the path Δ adds up the direction's steps at rate 1. The direction d is Muon's
    (Jordan et al., 2024) for hidden matrices and Adam's for the rest. Hidden matrices, other
    matrices and vectors each have their own W, and the inner product runs over one of these roles::

        h = ⟨Δ, g⟩                          what more wealth would have cost
        n = n + 1 if h changed sign
        c = clip(h / rms(h), 2)
        W = W exp(p (1 / sqrt(n + 100) - c) / (2 sqrt(max(n, 1))))
        Δ = 0 while n = 0 and p ≥ ¾
        Δ = Δ - p (d + weight_decay x)      the pace p falls from 1
        u = W Δ

    Until h first changes sign, each step replaces the one before. That search is the warm-up, and
    leaves nothing of its way in Δ. A step whose gradient is not finite is skipped.
    `statistics()["wealth"]` is the first role's W.

    Args:
        params: parameters in the model's order, or groups that may set `lr`, `weight_decay` and
            `hidden`.
        total_steps: the length of the run, over which the pace falls linearly to 0. With None it
            falls as 1 / sqrt(step).
        initial_wealth: W at the start, in the units of Adam's learning rate.
        lr: multiplies every step. It is there for groups, not for tuning or a second schedule.
        weight_decay: decoupled, and on AdamW's scale: W is its learning rate.
        hidden: whether matrices are hidden ones. None guesses from their shapes and order.
        compile: whether to fuse the step. None fuses large models and long runs.
    """

    _shared_options = ("total_steps", "initial_wealth")

    def __init__(
        self,
        params: ParamsT,
        total_steps: int | None = None,
        initial_wealth: float = 1e-6,
        lr: float | Tensor = 1.0,
        weight_decay: float = 0.0,
        hidden: bool | None = None,
        *,
        compile: bool | None = None,
    ) -> None:
        defaults = {
            "total_steps": total_steps,
            "initial_wealth": initial_wealth,
            "lr": lr,
            "weight_decay": weight_decay,
            "hidden": hidden,
        }
        super().__init__(params, defaults, compile)

    def statistics(self) -> Tensors:
        """As for the other bettors, with `hidden_wealth`, `outer_wealth` and `vector_wealth`."""
        _, shared = self._newest_shared()
        names = (f"{role}_wealth" for role in ROLES)
        return super().statistics() | {name: shared[name].clone() for name in names}

    def _check_options(self, options: Group) -> None:
        super()._check_options(options)
        check_number("initial_wealth", options["initial_wealth"])
        check_hidden(options)
        steps = options["total_steps"]
        if steps is not None and (type(steps) is not int or steps < 1):
            raise ValueError(f"total_steps must be a whole number above 0, or None, not {steps!r}")

    def _check_group(self, group: Group) -> None:
        super()._check_group(group)
        if any(map(sharding.is_sharded, group["params"])):
            raise ValueError(
                "Wager does not support sharded parameters (FSDP2, tensor parallelism), "
                "because it orthogonalises whole matrices; use DDP, or Recursive"
            )

    def _roles(self) -> dict[Tensor, str]:
        # A parameter keeps the role that it began with, whatever groups are added later.
        settled = {param: state["role"] for param, state in self.state.items() if "role" in state}
        return assign_roles(self.param_groups) | settled

    def _initial_state(self, group: Group, role: str | None = None) -> dict[str, float]:
        state = {"momentum": 0.0, "path": 0.0}
        return state if role == HIDDEN else {**state, "mean_square": 0.0}

    def _initial_shared(self) -> dict[str, float]:
        wealth = self.defaults["initial_wealth"]
        bettor = dict.fromkeys(_BETTOR, 0.0) | {"wealth": wealth}
        bettors = {f"{role}_{name}": value for role in ROLES for name, value in bettor.items()}
        return {"wealth": wealth, "played_steps": 0, **bettors}

    def _play(self, cohorts: list[Cohort], shared: Tensors) -> tuple[Tensors, Tensor, Tensor]:
        self._warn_past_the_end()
        norm_limit, wealth_limit = _limits(cohorts)
        norm, h = _measure_roles(cohorts)
        # Zeros are no step either: checkpointing tools feed them in to make the state appear.
        valid = (norm > 0) & (norm <= norm_limit) & h.sum().isfinite()
        played = shared["played_steps"].to(norm.dtype)
        pace = _pace(played, self.defaults["total_steps"])

        old = {name: torch.stack([shared[f"{r}_{name}"] for r in ROLES]) for name in _BETTOR}
        new = _settle_bets(old, h, played, pace, wealth_limit)
        plays = valid & (h != 0)
        bettors = {name: torch.where(plays, new[name], old[name]) for name in _BETTOR}
        learned = {f"{r}_{name}": bettors[name][i] for name in _BETTOR for i, r in enumerate(ROLES)}

        unbiased = (1 - _SQUARE_DECAY ** (played + 1)).sqrt() / (1 - _MOMENTUM ** (played + 2))
        scalars = {"valid": valid.to(norm.dtype), "pace": pace, "adam_pace": pace * unbiased}
        places = [ROLES.index(cohort.role) for cohort in cohorts]
        wealth = bettors["wealth"]
        kept = ((bettors["reversals"] > 0) | (pace < _LAST_SEARCH_PACE)).to(norm.dtype)
        sums = [
            _update(cohort, {**scalars, "wealth": wealth[place], "kept": kept[place]})
            for cohort, place in zip(cohorts, places, strict=True)
        ]
        distance, skipped = total(cohorts, sums)
        learned |= {"wealth": wealth[min(places)], "played_steps": shared["played_steps"] + valid}
        return learned, distance, skipped * (norm != 0)

    def _warn_past_the_end(self) -> None:
        (steps, shared), total_steps = self._newest_shared(), self.defaults["total_steps"]
        # Skipped steps do not count, but asking how many there were waits for the device.
        if total_steps and steps > total_steps and shared["played_steps"] >= total_steps:
            message = f"Wager is past total_steps={total_steps}, and its steps have decayed to 0"
            warnings.warn(message, stacklevel=1)


def _pace(played: Tensor, total_steps: int | None) -> Tensor:
    if total_steps is None:
        return (_FULL_PACE_STEPS / (played + 1)).sqrt().clamp_max(1)
    return (1 - played / total_steps).clamp_min(0)


def _limits(cohorts: list[Cohort]) -> tuple[float, float]:
    """The largest gradient norm whose square is finite, and a wealth that the weights can hold."""
    norm = math.sqrt(min(torch.finfo(cohort.dtype).max for cohort in cohorts)) / 2
    return norm, min(torch.finfo(cohort.weight_dtype).max for cohort in cohorts) / 4


def _measure_roles(cohorts: list[Cohort]) -> tuple[Tensor, Tensor]:
    """‖g‖₁ over all parameters, and a vector of each role's h."""
    sums = [cohort.measure(_measure, {"lr": cohort.group["lr"]}) for cohort in cohorts]
    nothing = torch.zeros_like(sums[0])
    by_role = []
    for role in ROLES:
        own = [s.to(nothing.device) for c, s in zip(cohorts, sums, strict=True) if c.role == role]
        by_role.append(reduce(torch.add, own) if own else nothing)
    norms, h = torch.stack(by_role, dim=1)
    return norms.sum(), h


def _settle_bets(old: Tensors, h: Tensor, played: Tensor, pace: Tensor, limit: float) -> Tensors:
    """The bettors of all roles at once, each an entry of these vectors."""
    norm = torch.hypot(math.sqrt(_OUTCOME_DECAY) * old["outcome_norm"], h)  # h² could overflow
    terms = (1 - _OUTCOME_DECAY**played) / (1 - _OUTCOME_DECAY)
    coin = (h / norm * terms.sqrt()).clamp(-2, 2)
    outcome = h.sign()
    reversals = old["reversals"] + (outcome * old["outcome"] < 0)
    fraction = 0.5 * pace * reversals.clamp_min(1).rsqrt()
    # h counts the noise of the last steps against the wealth, though the decay will remove it.
    optimism = (reversals + _OPTIMISM_SPAN).rsqrt()
    wealth = old["wealth"] * (fraction * (optimism - coin)).exp()
    wealth = wealth.clamp(torch.finfo(h.dtype).tiny, limit)
    return {"wealth": wealth, "outcome": outcome, "outcome_norm": norm, "reversals": reversals}


def _update(cohort: Cohort, shared: Tensors) -> Tensor:
    scalars = {name: cohort.scalar(value) for name, value in shared.items()}
    # A parameter that had no gradient for a while still holds the bet of an older wealth.
    staked = scalars["staked"] = cohort.scalar(cohort.states[0].get("staked_wealth", 0.0))
    if cohort.role == HIDDEN:
        direction = partial(_orthogonal_direction, cohort.bind(_look_ahead, scalars))
        sums = cohort.update(_hidden_step, scalars, grad=direction)
    else:
        sums = cohort.update(_adam_step, scalars)
    staked = torch.where(scalars["valid"] > 0, scalars["wealth"], staked)
    cohort.record(role=cohort.role, staked_wealth=staked)
    return sums


def _orthogonal_direction(look_ahead: Kernel, pack: MatrixPack) -> Tensor:
    direction = pack.grad()
    look_ahead(pack.state, direction)
    orthogonalise_(pack.grad_matrices)
    return direction


# The kernels.


def _measure(grad: Tensor, state: Tensors, scalars: Tensors) -> Tensor:
    g = grad.to(state["path"].dtype)
    return torch.stack([g.abs().sum(), scalars["lr"] * (state["path"] * g).sum()])


def _look_ahead(grad: Tensor, state: Tensors, scalars: Tensors) -> Tensor:
    """Take the gradient into the momentum, and overwrite it with Nesterov's blend of the two."""
    momentum = state["momentum"].lerp(grad, 1 - _MOMENTUM)
    state["momentum"].copy_(torch.where(scalars["valid"] > 0, momentum, state["momentum"]))
    grad.lerp_(momentum, _MOMENTUM)
    return grad.new_empty(0)  # it has no sums


def _hidden_step(weights: Tensor, direction: Tensor, state: Tensors, scalars: Tensors) -> Tensor:
    return _advance(weights, scalars["pace"] * direction, state, scalars, {})


def _adam_step(weights: Tensor, grad: Tensor, state: Tensors, scalars: Tensors) -> Tensor:
    g = grad.to(state["path"].dtype)
    momentum = state["momentum"].lerp(g, 1 - _MOMENTUM)
    mean_square = state["mean_square"].lerp(g * g, 1 - _SQUARE_DECAY)
    stride = scalars["adam_pace"] * g.lerp(momentum, _MOMENTUM) / (mean_square.sqrt() + _EPS)
    moments = {"momentum": momentum, "mean_square": mean_square}
    return _advance(weights, stride, state, scalars, moments)


def _advance(
    weights: Tensor, stride: Tensor, state: Tensors, scalars: Tensors, moments: Tensors
) -> Tensor:
    """Lengthen the path, and move the weights from the old bet on it to the new one."""
    wealth, kept = scalars["wealth"], scalars["kept"]
    move = (wealth * kept - scalars["staked"]) * state["path"] - wealth * stride
    # As in AdamW, weight decay is part of the direction. `commit` applies it to the weights.
    shrink = scalars["pace"] * scalars["weight_decay"]
    path = kept * state["path"] - stride - shrink * weights.to(stride.dtype)
    scalars = {**scalars, "weight_decay": wealth * shrink}
    return commit(weights, state, scalars, {**moments, "path": path}, move, scalars["valid"] > 0)
