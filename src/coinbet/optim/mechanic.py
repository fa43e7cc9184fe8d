"""A factory for Mechanic, whose package offers a maker of classes in place of a class."""

from typing import Any

import torch
from torch.optim.optimizer import Optimizer, ParamsT


def mechanized_adamw(params: ParamsT, s_init: float, s_decay: float, **adamw: Any) -> Optimizer:
    """Cutkosky, Defazio and Mehta's tuner around AdamW, as their package's README sets it up."""
    from mechanic_pytorch import mechanize

    mechanized = mechanize(torch.optim.AdamW, s_init=s_init, s_decay=s_decay)
    return mechanized(params, **{"lr": 1.0, **adamw})
