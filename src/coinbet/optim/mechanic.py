"""A factory for Mechanic, whose package offers a maker of classes in place of a class."""

from typing import Any

import torch
from torch import Tensor
from torch.optim.optimizer import Optimizer, ParamsT

_STATE = "_mechanic"


def mechanized_adamw(params: ParamsT, s_init: float, s_decay: float, **adamw: Any) -> Optimizer:
    """Cutkosky, Defazio and Mehta's tuner around AdamW, as their package's README sets it up."""
    from mechanic_pytorch import mechanize

    mechanized = mechanize(torch.optim.AdamW, s_init=s_init, s_decay=s_decay)
    optimizer = mechanized(params, **{"lr": 1.0, **adamw})
    optimizer.register_state_dict_post_hook(_key_by_place)
    optimizer.register_load_state_dict_post_hook(_key_by_parameter)
    return optimizer


# The package keys its state by the parameters themselves, which a resumed run no longer has.


def _key_by_place(optimizer: Optimizer, saved: dict[str, Any]) -> None:
    places = {param: place for place, param in enumerate(_params(optimizer))}
    if own := saved["state"].get(_STATE):
        saved["state"][_STATE] = {places.get(key, key): value for key, value in own.items()}


def _key_by_parameter(optimizer: Optimizer) -> None:
    own = optimizer.state.get(_STATE, {})  # type: ignore[call-overload]
    for place, param in enumerate(_params(optimizer) if own else ()):
        own[param] = {name: value.to(param.device) for name, value in own.pop(place).items()}


def _params(optimizer: Optimizer) -> list[Tensor]:
    return [param for group in optimizer.param_groups for param in group["params"]]
