"""Run a kernel over all the parameters that can share its scalar arguments."""

import warnings
from collections.abc import Callable, Mapping
from operator import methodcaller
from typing import Any

import torch
from torch import Tensor

from coinbet.optim import fusion, sharding
from coinbet.optim.blocks import State, Tensors, make_blocks, make_matrix_packs, span, state_dtype
from coinbet.optim.fusion import Kernel
from coinbet.optim.roles import HIDDEN

Scalars = Mapping[str, Tensor | float]

# Inductor sums up to this many numbers with other code, which would cost a second compilation.
_LONGEST_UNFUSED = 4096


class Cohort:
    """Parameters of one group, role, device, dtype and sharding that have taken the same steps.

    A kernel is a function `(weights, grad, state, scalars, *constants)` of flat tensors that
    returns a vector of sums. One that only reads does without `weights`.
    """

    def __init__(
        self,
        group: dict[str, Any],
        params: list[Tensor],
        state: Mapping[Tensor, State],
        initial: Mapping[str, float],
        role: str | None,
    ) -> None:
        self.group, self.role = group, role
        self.device = params[0].device
        self.weight_dtype = params[0].dtype
        self.dtype = state_dtype(self.weight_dtype)
        self.size = sum(param.numel() for param in params)
        self.states = [state[param] for param in params]
        self.process_groups = sharding.process_groups(params[0])
        self.fused = False
        if self.weight_dtype != self.dtype:
            initial = {**initial, "residual": 0.0}
        lay_out = make_matrix_packs if role == HIDDEN else make_blocks
        self._blocks = lay_out(params, state, initial)
        largest = max(tensor.numel() for block in self._blocks for tensor in block.state.values())
        self._can_fuse = largest > _LONGEST_UNFUSED and fusion.can_compile(self.device)
        self._variant = self.device, self.weight_dtype, tuple(initial)

    def scalar(self, value: Tensor | float) -> Tensor:
        """A number as a tensor, so that a new value neither recompiles nor waits for the device."""
        if isinstance(value, Tensor):
            return value.to(self.device, self.dtype, non_blocking=self.device.type != "cpu")
        return torch.full((), value, dtype=self.dtype, device=self.device)

    def record(self, **values: Any) -> None:
        """Note the same values in the state of every member."""
        for state in self.states:
            state.update(values)

    def measure(self, kernel: Kernel, scalars: Scalars, *constants: object) -> Tensor:
        """Run a kernel that only reads, and add up its sums."""
        run = self.bind(kernel, scalars, *constants)
        # Backwards, so that `update` starts on what is still in the cache.
        return _add([run(block.state, block.grad()) for block in reversed(self._blocks)])

    def update(
        self,
        kernel: Kernel,
        scalars: Scalars,
        *constants: object,
        grad: Callable[[Any], Tensor] = methodcaller("grad"),
    ) -> Tensor:
        """Run a kernel that ends in `commit`, and add up its sums.

        `grad` maps a block to what the kernel gets as its gradient.
        """
        options = {name: self.group[name] for name in ("lr", "weight_decay")}
        run = self.bind(kernel, {**options, **scalars}, *constants)
        sums = []
        for block in self._blocks:
            sums.append(run(block.state, block.weights(), grad(block)))
            block.write_back()
        return _add(sums)

    def bind(self, kernel: Kernel, scalars: Scalars, *constants: object) -> Kernel:
        """A function of one block's state and operands that runs the kernel, fused if it can."""
        shared = {name: self.scalar(value) for name, value in scalars.items()}, *constants
        fused = self.fused and self._can_fuse and fusion.fuse(kernel, (self._variant, constants))

        def run(state: Tensors, *operands: Tensor) -> Tensor:
            size = operands[0].numel()
            if fused and self._can_fuse and size > _LONGEST_UNFUSED:
                try:
                    return fused(*operands, state, *shared)
                except fusion.CompileError as error:
                    warnings.warn(f"The step runs unfused, which is slower: {error}", stacklevel=1)
                    self._can_fuse = False
            # Unfused, every operation makes a temporary. Pieces keep those small and in the cache.
            limit = span(self.device)
            if size <= limit:
                return kernel(*operands, state, *shared)
            sums = []
            for piece in (slice(start, start + limit) for start in range(0, size, limit)):
                part = {name: tensor[piece] for name, tensor in state.items()}
                sums.append(kernel(*(operand[piece] for operand in operands), part, *shared))
            return _add(sums)

        return run


def _add(sums: list[Tensor]) -> Tensor:
    return torch.stack(sums).sum(0) if len(sums) > 1 else sums[0]


def total(cohorts: list[Cohort], sums: list[Tensor]) -> Tensor:
    """Add up one vector of sums for each cohort, across devices and across shards."""
    home = cohorts[0].device
    by_sharding: dict[Any, Tensor] = {}
    for cohort, part in zip(cohorts, sums, strict=True):
        key = cohort.process_groups
        by_sharding[key] = by_sharding[key] + part.to(home) if key in by_sharding else part.to(home)
    first, *rest = (sharding.sum_over(groups, part) for groups, part in by_sharding.items())
    return sum(rest, first)


def commit(
    weights: Tensor,
    state: Tensors,
    scalars: Tensors,
    new_state: Tensors,
    move: Tensor,
    valid: Tensor,
    *gauges: Tensor,
) -> Tensor:
    """The end of every update kernel: decay the weights, move them and store the new state.

    `move` is the change of offset. A coordinate is left as it was where `valid` is false or its
    weight would not be finite. Returns the distance moved (L1), the number left alone, and the
    sum of each gauge over the others.
    """
    lr = scalars["lr"]
    move = lr * move
    x = weights.to(move.dtype)
    if "residual" in state:
        x = x + state["residual"]
    x = x * (1 - lr * scalars["weight_decay"]) + move
    valid = valid & (x.abs() <= torch.finfo(weights.dtype).max)  # false for NaN too
    rounded = x.to(weights.dtype)
    if "residual" in state:
        # Early bets are far below the resolution of 16 bits. Carry what rounding drops.
        new_state = {**new_state, "residual": x - rounded.to(x.dtype)}

    weights.copy_(torch.where(valid, rounded, weights))
    for name, value in new_state.items():
        state[name].copy_(torch.where(valid, value, state[name]))
    # Every sum reads the final `valid`. One that could run earlier gets a loop of its own from
    # Inductor, and whatever it shares with the rest goes through memory.
    distance, *others = (torch.where(valid, term, 0).sum() for term in (move.abs(), *gauges))
    return torch.stack([distance, torch.where(valid, 0, torch.ones_like(move)).sum(), *others])
