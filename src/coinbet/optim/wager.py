"""Wager: bettors learn the learning rates of Muon and Adam."""

import math
import warnings
from functools import partial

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
_WARMUP_SHARE = 0.05
_OPEN_WARMUP = 100  # steps, where the length of the run is not known
_OUTCOME_DECAY = 0.95
_BETTOR = "wealth", "outcome", "outcome_norm", "reversals"


class Wager(BettingOptimizer):
    """A direction that needs a learning rate, and bettors that learn the rate.

    As in Mechanic (Cutkosky, Defazio and Mehta, NeurIPS 2023), the offset from the initial weights
    is u = W Δ, where the path Δ adds up the direction's steps at rate 1. The direction d is Muon's
    (Jordan et al., 2024) for hidden matrices and Adam's for the rest. Hidden matrices, other
    matrices and vectors each have their own W, and the inner product runs over one of these roles::

        h = ⟨Δ, g⟩                     what more wealth would have cost
        n = n + 1 if h changed sign
        c = clip(h / rms(h), 2)
        W = W exp(-decay c / (2 sqrt(max(n, 1))))
        Δ = Δ - warmup decay (d + weight_decay x)
        u = W Δ

    Counting changes of sign, not steps, is Kesten's rule (1958). Wealth that is far too small wins
    every round, so it grows at full speed and the start is soon forgotten. A step whose gradient
    is not finite is skipped. `statistics()["wealth"]` is the W of the first role that is in use.

    Args:
        params: parameters in the model's order, or groups that may set `lr`, `weight_decay` and
            `hidden`.
        total_steps: the length of the run, for a linear warm-up over 5% of it and a linear decay
            to 0. With None the warm-up takes 100 steps and the decay is as 1 / sqrt(step).
        initial_wealth: W at the start. Anything well below a good learning rate will do.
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
        norms, outcomes = _measure_roles(cohorts)
        norm = norms.sum()
        # Zeros are no step either: checkpointing tools feed them in to make the state appear.
        valid = (norm > 0) & (norm <= _norm_limit(cohorts)) & outcomes.sum().isfinite()
        played = shared["played_steps"].to(norm.dtype)
        warmup, decay = _schedule(played, self.defaults["total_steps"])

        old = {name: torch.stack([shared[f"{r}_{name}"] for r in ROLES]) for name in _BETTOR}
        limit = math.sqrt(min(torch.finfo(cohort.weight_dtype).max for cohort in cohorts))
        new = _settle_bets(old, outcomes, played, decay, limit)
        plays = valid & (norms > 0)
        bettors = {name: torch.where(plays, new[name], old[name]).unbind() for name in _BETTOR}
        learned = {f"{r}_{name}": bettors[name][i] for name in _BETTOR for i, r in enumerate(ROLES)}

        scalars = {"valid": valid.to(norm.dtype), "pace": warmup * decay, "count": played + 1}
        sums = [_update(cohort, scalars, learned[f"{cohort.role}_wealth"]) for cohort in cohorts]
        distance, skipped = total(cohorts, sums)
        learned["wealth"] = learned[f"{min((c.role for c in cohorts), key=ROLES.index)}_wealth"]
        learned["played_steps"] = shared["played_steps"] + valid
        return learned, distance, skipped * (norm != 0)

    def _warn_past_the_end(self) -> None:
        steps, total_steps = self._newest_shared()[0], self.defaults["total_steps"]
        if total_steps is not None and steps > total_steps:
            message = f"Wager is past total_steps={total_steps}, and its steps have decayed to 0"
            warnings.warn(message, stacklevel=1)


def _schedule(played: Tensor, total_steps: int | None) -> tuple[Tensor, Tensor]:
    """The two factors of the pace: one rises to 1, and then the other falls from 1."""
    if total_steps is None:
        rise, decay = _OPEN_WARMUP, (_OPEN_WARMUP / (played + 1)).sqrt()
    else:
        rise = math.ceil(_WARMUP_SHARE * total_steps)
        decay = (total_steps - played) / max(1, total_steps - rise)
    return ((played + 1) / rise).clamp_max(1), decay.clamp(0, 1)


def _norm_limit(cohorts: list[Cohort]) -> float:
    """Up to this gradient norm, no square overflows."""
    return math.sqrt(min(torch.finfo(cohort.dtype).max for cohort in cohorts)) / 2


def _measure_roles(cohorts: list[Cohort]) -> Tensor:
    """‖g‖₁ and ⟨Δ, g⟩, each with an entry for every role."""
    sums = [cohort.measure(_measure, {}).to(cohorts[0].device) for cohort in cohorts]
    by_role: Tensors = {}
    for cohort, part in zip(cohorts, sums, strict=True):
        role = str(cohort.role)
        by_role[role] = by_role[role] + part if role in by_role else part
    nothing = torch.zeros_like(sums[0])
    return torch.stack([by_role.get(role, nothing) for role in ROLES], dim=1)


def _settle_bets(old: Tensors, h: Tensor, played: Tensor, decay: Tensor, limit: float) -> Tensors:
    """The bettors of all roles at once, each an entry of these vectors."""
    tiny = torch.finfo(h.dtype).tiny
    norm = torch.hypot(math.sqrt(_OUTCOME_DECAY) * old["outcome_norm"], h)
    terms = (1 - _OUTCOME_DECAY**played) / (1 - _OUTCOME_DECAY)
    coin = (h / norm.clamp_min(tiny) * terms.sqrt()).clamp(-2, 2)
    outcome = h.sign()
    reversals = old["reversals"] + (outcome * old["outcome"] < 0)
    fraction = 0.5 * decay * reversals.clamp_min(1).rsqrt()
    wealth = (old["wealth"] * (-fraction * coin).exp()).clamp(tiny, limit)
    return {"wealth": wealth, "outcome": outcome, "outcome_norm": norm, "reversals": reversals}


def _update(cohort: Cohort, shared: Tensors, wealth: Tensor) -> Tensor:
    # A parameter that had no gradient for a while still holds the bet of an older wealth.
    staked = cohort.scalar(cohort.states[0].get("staked_wealth", 0.0))
    scalars = {name: cohort.scalar(value) for name, value in {**shared, "wealth": wealth}.items()}
    scalars["staked"] = staked
    decays = bool(cohort.group["weight_decay"])
    if cohort.role == HIDDEN:
        direction = partial(_orthogonal_direction, cohort.bind(_look_ahead, scalars))
        sums = cohort.update(_hidden_step, scalars, decays, grad=direction)
    else:
        sums = cohort.update(_adam_step, scalars, decays)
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
    return torch.stack([g.abs().sum(), (state["path"] * g).sum()])


def _look_ahead(grad: Tensor, state: Tensors, scalars: Tensors) -> Tensor:
    """Take the gradient into the momentum, and overwrite it with Nesterov's blend of the two."""
    momentum = state["momentum"].lerp(grad, 1 - _MOMENTUM)
    state["momentum"].copy_(torch.where(scalars["valid"] > 0, momentum, state["momentum"]))
    grad.lerp_(momentum, _MOMENTUM)
    return grad.new_empty(0)  # it has no sums


def _hidden_step(
    weights: Tensor, direction: Tensor, state: Tensors, scalars: Tensors, decays: bool
) -> Tensor:
    return _advance(weights, direction, state, scalars, decays, {})


def _adam_step(
    weights: Tensor, grad: Tensor, state: Tensors, scalars: Tensors, decays: bool
) -> Tensor:
    g = grad.to(state["path"].dtype)
    momentum = state["momentum"].lerp(g, 1 - _MOMENTUM)
    mean_square = state["mean_square"].lerp(g * g, 1 - _SQUARE_DECAY)
    count = scalars["count"]
    direction = (
        momentum
        / (1 - _MOMENTUM**count)
        / ((mean_square / (1 - _SQUARE_DECAY**count)).sqrt() + _EPS)
    )
    moments = {"momentum": momentum, "mean_square": mean_square}
    return _advance(weights, direction, state, scalars, decays, moments)


def _advance(
    weights: Tensor,
    direction: Tensor,
    state: Tensors,
    scalars: Tensors,
    decays: bool,
    moments: Tensors,
) -> Tensor:
    """Lengthen the path, and move the weights from the old bet on it to the new one."""
    pace, wealth = scalars["pace"], scalars["wealth"]
    stride = pace * direction
    move = (wealth - scalars["staked"]) * state["path"] - wealth * stride
    path = state["path"] - stride
    if decays:  # as in AdamW: part of the direction, and so of the path
        shrink = pace * scalars["weight_decay"]
        path = path - shrink * weights.to(path.dtype)
        scalars = {**scalars, "weight_decay": wealth * shrink}
    return commit(weights, state, scalars, {**moments, "path": path}, move, scalars["valid"] > 0)
