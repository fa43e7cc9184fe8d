"""Present parameters of any shape and number to a kernel as a few flat blocks.

A call to a compiled kernel costs as much as updating tens of thousands of weights. So a large
parameter is a block of its own, updated where it lies, and small ones are packed together.
"""

from collections.abc import Iterator, Mapping
from functools import cached_property
from typing import Any, Protocol

import torch
from torch import Tensor

from coinbet.optim import sharding
from coinbet.optim.roles import matrix_shape

Tensors = dict[str, Tensor]
State = dict[str, Any]


def state_dtype(weights: torch.dtype) -> torch.dtype:
    return torch.promote_types(weights, torch.float32)


def span(device: torch.device) -> int:
    """The most weights in a temporary: about a CPU's cache, or enough to keep a GPU busy."""
    return 2**19 if device.type == "cpu" else 2**22


class Block(Protocol):
    """Weights, their gradient and their state, as flat tensors in the same order."""

    state: Tensors

    def grad(self) -> Tensor: ...

    def weights(self) -> Tensor: ...

    def write_back(self) -> None:
        """Make changes to `weights()` reach the parameters."""


class Single:
    """One large parameter, flattened in the order of its memory so that nothing is copied."""

    def __init__(self, param: Tensor, state: State, initial: Mapping[str, float]) -> None:
        self._param = param
        self._gradient = sharding.gradient_reader(param)
        weights = sharding.local(param).detach()
        self._order = None if weights.is_contiguous() else _memory_order(weights)
        self._weights = self._flatten(weights)
        self.state: Tensors = {}
        dtype = state_dtype(param.dtype)
        for name, value in initial.items():
            tensor = sharding.local(state[name]) if name in state else None
            if tensor is None or _layout(tensor) != (dtype, *_layout(weights)[1:]):
                tensor = torch.empty_like(weights, dtype=dtype)
                _move_state(state, name, value, tensor, param)
            self.state[name] = self._flatten(tensor)

    def grad(self) -> Tensor:
        return self._flatten(self._gradient(self._param))

    def weights(self) -> Tensor:
        return self._weights

    def write_back(self) -> None:
        pass

    def _flatten(self, tensor: Tensor) -> Tensor:
        if self._order:
            tensor = tensor.permute(self._order)
        # Detached, because the compiler would specialise on the shape that a view came from.
        return tensor.ravel().detach()


class Pack:
    """Small parameters. Their state lives side by side; the rest is copied through `scratch`."""

    def __init__(
        self,
        params: list[Tensor],
        states: list[State],
        initial: Mapping[str, float],
        scratch: tuple[Tensor, Tensor],
    ) -> None:
        self._params = params
        self._gradient = sharding.gradient_reader(params[0])
        self._parts = [sharding.local(param).detach() for param in params]
        size = sum(part.numel() for part in self._parts)
        self._weights, self._grad = (buffer[:size].detach() for buffer in scratch)
        self._weight_slots = self._slots(self._weights)
        self._grad_slots = self._slots(self._grad)
        self.state: Tensors = {}
        for name, value in initial.items():
            flat = torch.empty_like(self._weights, dtype=state_dtype(self._weights.dtype))
            for param, state, slot in zip(params, states, self._slots(flat), strict=True):
                _move_state(state, name, value, slot, param)
            self.state[name] = flat

    def grad(self) -> Tensor:
        torch._foreach_copy_(self._grad_slots, list(map(self._gradient, self._params)))
        return self._grad

    def weights(self) -> Tensor:
        torch._foreach_copy_(self._weight_slots, self._parts)
        return self._weights

    def write_back(self) -> None:
        torch._foreach_copy_(self._parts, self._weight_slots)

    def _slots(self, flat: Tensor) -> list[Tensor]:
        """Cut `flat` into views with the parameters' shapes and, for fast copies, their strides."""
        pieces = flat.split([part.numel() for part in self._parts])
        return [
            piece.as_strided(part.shape, part.stride())
            if self._keeps_strides(part)
            else piece.view_as(part)
            for piece, part in zip(pieces, self._parts, strict=True)
        ]

    def _keeps_strides(self, part: Tensor) -> bool:
        return _is_dense(part)


class MatrixPack(Pack):
    """A pack whose `grad()` can also be seen, and overwritten, as matrices."""

    @cached_property
    def grad_matrices(self) -> list[Tensor]:
        """One for each parameter. A convolution's columns come in the order of its memory."""
        pieces = self._grad.split([part.numel() for part in self._parts])
        return list(map(Tensor.view, pieces, map(matrix_shape, self._parts)))

    def _keeps_strides(self, part: Tensor) -> bool:
        return _is_dense(part) and part.stride(0) * len(part) == part.numel()


def make_blocks(
    params: list[Tensor], state: Mapping[Tensor, State], initial: Mapping[str, float]
) -> list[Block]:
    """Lay out parameters of one device and dtype, and move their state into that layout.

    State that a parameter lacks starts from `initial`.
    """
    limit = span(params[0].device)
    blocks: list[Block] = []
    small = []
    for param in params:
        part = sharding.local(param)
        if part.numel() >= limit // 4 and _is_dense(part):
            blocks.append(Single(param, state[param], initial))
        else:
            small.append(param)
    if packs := list(_fill_packs(small, limit)):
        size = _largest(packs)
        weights, grad = sharding.local(small[0]), sharding.local(small[0].grad)
        scratch = weights.new_empty(size), grad.new_empty(size)
        blocks += [Pack(pack, [state[p] for p in pack], initial, scratch) for pack in packs]
    return blocks


def make_matrix_packs(
    params: list[Tensor], state: Mapping[Tensor, State], initial: Mapping[str, float]
) -> list[Block]:
    """As `make_blocks`, but all are packed, and like shapes together, to be multiplied in batches.

    Beside those products the copies cost little.
    """
    like = params[0]
    by_shape = sorted(params, key=lambda param: sorted(matrix_shape(param)))
    packs = list(_fill_packs(by_shape, 4 * span(like.device)))
    size = _largest(packs)
    scratch = like.new_empty(size), like.new_empty(size, dtype=state_dtype(like.dtype))
    return [MatrixPack(pack, [state[p] for p in pack], initial, scratch) for pack in packs]


def _largest(packs: list[list[Tensor]]) -> int:
    return max(sum(sharding.local(param).numel() for param in pack) for pack in packs)


def _fill_packs(params: list[Tensor], limit: int) -> Iterator[list[Tensor]]:
    pack: list[Tensor] = []
    addresses: set[int] = set()
    size = 0
    for param in params:
        part = sharding.local(param)
        # Two parameters over the same memory would overwrite each other's update in one pack.
        if pack and (size + part.numel() > limit or part.data_ptr() in addresses):
            yield pack
            pack, addresses, size = [], set(), 0
        pack.append(param)
        addresses.add(part.data_ptr())
        size += part.numel()
    if pack:
        yield pack


def _move_state(state: State, name: str, initial: float, home: Tensor, param: Tensor) -> None:
    if name in state:
        home.copy_(sharding.local(state[name]))
    else:
        home.fill_(initial)
    state[name] = sharding.shard_like(home, param)


def _layout(tensor: Tensor) -> tuple[Any, ...]:
    return tensor.dtype, tensor.device, tensor.stride()


def _memory_order(tensor: Tensor) -> list[int]:
    return sorted(range(tensor.dim()), key=tensor.stride, reverse=True)


def _is_dense(tensor: Tensor) -> bool:
    return tensor.permute(_memory_order(tensor)).is_contiguous()
