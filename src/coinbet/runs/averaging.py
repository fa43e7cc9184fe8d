"""`average_weights=true`: train as ever, but score and keep a running average of the weights."""

from collections.abc import Iterator
from contextlib import contextmanager

import torch
from pytorch_lightning import LightningModule
from torch import Tensor

# Step t counts about as t to this power: Shamir and Zhang's polynomial decay (ICML 2013), which
# needs no run length, with the power that Ivgi, Hinder and Carmon use for networks (ICML 2023).
_POWER = 8


class WeightAverage:
    def __init__(self) -> None:
        self.means: list[Tensor] = []

    def start(self, task: LightningModule) -> None:
        """In at least float32, where a late step's small share is not rounded away."""
        self._parameters = list(task.parameters())
        self.means = [
            mean.to(task.device, torch.promote_types(mean.dtype, torch.float32), copy=True)
            for mean in self.means or self._weights
        ]

    @property
    def _weights(self) -> list[Tensor]:
        """Looked up each time, since an optimizer may give a parameter new memory."""
        return [parameter.detach() for parameter in self._parameters]

    def update(self, step: int) -> None:
        latest = [w.to(mean.dtype) for w, mean in zip(self._weights, self.means, strict=True)]
        torch._foreach_lerp_(self.means, latest, (_POWER + 1) / (step + _POWER))

    @contextmanager
    def in_model(self) -> Iterator[None]:
        latest = [weights.clone() for weights in self._weights]
        torch._foreach_copy_(self._weights, self.means)
        yield
        torch._foreach_copy_(self._weights, latest)
