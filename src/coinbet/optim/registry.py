"""Build an optimizer from a name or an import path."""

import inspect
import pkgutil
from collections.abc import Callable, Iterable, Mapping
from typing import Any

import torch
from torch import Tensor, nn
from torch.optim import Optimizer

from coinbet.optim.cocob import COCOB
from coinbet.optim.fusion import can_compile
from coinbet.optim.muon import Muon
from coinbet.optim.recursive import Recursive
from coinbet.optim.wager import Wager

__all__ = ["OPTIMIZERS", "build", "can_compile"]

Factory = Callable[..., Optimizer]


def _fused(constructor: Factory) -> Factory:
    """One of PyTorch's optimizers, fused wherever this release of PyTorch can."""

    def factory(params: Iterable[Tensor], **arguments: Any) -> Optimizer:
        params = list(params)
        if not arguments.keys() & {"fused", "foreach", "differentiable"}:
            kinds = {(param.device, param.dtype) for param in params}
            arguments["fused"] = all(_can_fuse(constructor, *kind) for kind in kinds) or None
        optimizer = constructor(params, **arguments)
        # A fused optimizer offers to unscale gradients inside its step, which is too late for
        # clipping, so Lightning refuses the pair. Without the offer GradScaler unscales first.
        vars(optimizer).pop("_step_supports_amp_scaling", None)
        return optimizer

    return factory


def _can_fuse(constructor: Factory, device: torch.device, dtype: torch.dtype) -> bool:
    # PyTorch only says so at the first step, and the answer depends on the release: AdaGrad on
    # CUDA is refused by 2.9 and allowed by 2.14. So take a step on a spare weight.
    spare = torch.zeros(1, device=device, dtype=dtype)
    spare.grad = torch.zeros_like(spare)
    try:
        constructor([spare], fused=True).step()
    except RuntimeError:
        return False
    return True


OPTIMIZERS: dict[str, Factory] = {
    "recursive": Recursive,
    "cocob": COCOB,
    "wager": Wager,
    "adam": _fused(torch.optim.Adam),
    "adamw": _fused(torch.optim.AdamW),
    "adagrad": _fused(torch.optim.Adagrad),
    "sgd": _fused(torch.optim.SGD),
    "muon": Muon,
}


def build(
    target: str,
    model: nn.Module,
    arguments: Mapping[str, Any],
    *,
    total_steps: int,
    compile: bool | None,
) -> Optimizer:
    """Build an optimizer for a model that is already on its device.

    `target` is a name in `OPTIMIZERS`, or the import path of a class or factory. That is called
    with the model's parameters or, if its signature names `model`, with the model. It also gets
    `total_steps` and `compile` if its signature names them and `arguments` does not.
    """
    factory = OPTIMIZERS.get(target) or _import(target)
    names = inspect.signature(factory).parameters
    offers = {"model": model, "total_steps": total_steps, "compile": compile}
    keywords = {name: value for name, value in offers.items() if name in names} | dict(arguments)
    positional = [] if "model" in names else [list(model.parameters())]
    try:
        return factory(*positional, **keywords)
    except TypeError as error:  # nearly always a misspelt or missing argument
        raise ValueError(f"optimizer {target} cannot be built: {error}") from error


def _import(target: str) -> Factory:
    unknown = (
        f"unknown optimizer {target!r}: choose one of {', '.join(OPTIMIZERS)}, "
        "or give the import path of a class or factory"
    )
    if "." not in target and ":" not in target:
        raise ValueError(unknown)
    try:
        factory = pkgutil.resolve_name(target)
    except (ImportError, AttributeError, ValueError) as error:
        raise ValueError(f"{unknown} ({error})") from error
    if not callable(factory):
        raise ValueError(unknown)
    return factory
