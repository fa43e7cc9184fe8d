"""What a step needs to know about sharded parameters (the DTensors of FSDP2)."""

from collections.abc import Callable
from operator import attrgetter
from typing import Any

import torch
from torch import Tensor


def is_sharded(tensor: Tensor) -> bool:
    # Not isinstance: importing DTensor takes a second, and some builds lack it.
    return hasattr(tensor, "device_mesh")


def local(tensor: Any) -> Tensor:
    """The part of a tensor that this process holds, sharing its memory."""
    return tensor.to_local() if is_sharded(tensor) else tensor


def shard_like(part: Tensor, param: Any) -> Tensor:
    """The inverse of `local`, so that a checkpoint knows where each part belongs."""
    if not is_sharded(param):
        return part
    from torch.distributed.tensor import DTensor

    return DTensor.from_local(
        part, param.device_mesh, param.placements, shape=param.shape, stride=param.stride()
    )


def gradient_reader(param: Tensor) -> Callable[[Tensor], Tensor]:
    """For parameters like this one, a quick way to the gradient of `local(param)`."""
    return _local_gradient if is_sharded(param) else attrgetter("grad")


def _local_gradient(param: Any) -> Tensor:
    grad = param.grad
    if grad.placements != param.placements:  # tensor parallelism can leave partial sums
        grad = grad.redistribute(placements=param.placements)
    return grad.to_local()


def process_groups(param: Any) -> tuple[Any, ...]:
    """The groups of processes over which a parameter is split; none for a plain tensor."""
    if not is_sharded(param):
        return ()
    split = [dim for dim, placement in enumerate(param.placements) if not placement.is_replicate()]
    return tuple(param.device_mesh.get_group(dim) for dim in split)


def sum_over(groups: tuple[Any, ...], sums: Tensor) -> Tensor:
    """Turn sums over this process's shards into sums over whole parameters, in place."""
    for group in groups:
        torch.distributed.all_reduce(sums, group=group)
    return sums
