"""Muon for a whole model: the strongest baseline that we know, and it needs tuning."""

from collections.abc import Callable
from typing import Any

import torch
from torch import Tensor
from torch.optim.adamw import adamw
from torch.optim.optimizer import Optimizer, ParamsT

from coinbet.optim.base import Group, check_number
from coinbet.optim.orthogonal import orthogonalise_
from coinbet.optim.roles import HIDDEN, assign_roles, matrix_shape


class Muon(Optimizer):
    """Jordan et al., "Muon: An optimizer for hidden layers in neural networks", 2024, for hidden
    matrices, and AdamW for the rest.

    Orthogonal updates are scaled to the size of Adam's, as in Liu et al., "Muon is Scalable for
    LLM Training", 2025, so that one `lr` serves both. `torch.optim.Muon` has the same rule with
    `adjust_lr_fn="match_rms_adamw"`, but takes neither convolutions nor vectors.

    Args:
        params: parameters, or groups that may set any argument, and `hidden` as for Wager.
        lr: the learning rate. It wants a warm-up and a decay.
        momentum: Nesterov's, for hidden matrices.
        adam_ratio: AdamW's rate as a multiple of `lr`.
        betas, eps: AdamW's.
        weight_decay: decoupled.
    """

    def __init__(
        self,
        params: ParamsT,
        lr: float = 1e-2,
        momentum: float = 0.9,
        adam_ratio: float = 1.0,
        betas: tuple[float, float] = (0.9, 0.99),
        eps: float = 1e-8,
        weight_decay: float = 0.0,
    ) -> None:
        sizes = {"lr": lr, "adam_ratio": adam_ratio, "eps": eps, "weight_decay": weight_decay}
        for name, value in sizes.items():
            check_number(name, value, zero_allowed=True)
        if len(betas) != 2 or not all(0 <= rate < 1 for rate in (momentum, *betas)):
            raise ValueError(f"momentum and two betas must be in [0, 1), not {momentum}, {betas}")
        # PyTorch reads `fused` when it loads a state, to put the step counts on the device.
        fixed = {"hidden": None, "fused": True}
        super().__init__(params, {**sizes, "momentum": momentum, "betas": tuple(betas), **fixed})

    @torch.no_grad()
    def step(self, closure: Callable[[], Any] | None = None) -> Any:
        """Update every parameter that has a gradient, and return the closure's loss."""
        loss = None
        if closure is not None:
            with torch.enable_grad():
                loss = closure()
        for group in self.param_groups:
            params = [param for param in group["params"] if param.grad is not None]
            if new := [param for param in params if not self.state[param]]:
                self._start(new)
            if matrices := [param for param in params if "momentum" in self.state[param]]:
                self._muon(matrices, group)
            if others := [param for param in params if "exp_avg" in self.state[param]]:
                self._adamw(others, group)
        return loss

    def _start(self, params: list[Tensor]) -> None:
        roles = assign_roles(self.param_groups)
        for param in params:
            names = ["momentum"] if roles[param] == HIDDEN else ["exp_avg", "exp_avg_sq"]
            self.state[param] = {name: torch.zeros_like(param) for name in names}
            if roles[param] != HIDDEN:
                self.state[param]["step"] = torch.zeros((), device=param.device)

    def _muon(self, params: list[Any], group: Group) -> None:
        grads = [param.grad for param in params]
        momenta = [self.state[param]["momentum"] for param in params]
        torch._foreach_lerp_(momenta, grads, 1 - group["momentum"])
        ahead = torch._foreach_lerp(grads, momenta, group["momentum"])
        updates = [update.reshape(matrix_shape(update)) for update in ahead]
        orthogonalise_(updates)
        if group["weight_decay"]:
            torch._foreach_mul_(params, 1 - group["lr"] * group["weight_decay"])
        shaped = [update.view(param.shape) for update, param in zip(updates, params, strict=True)]
        torch._foreach_add_(params, shaped, alpha=-group["lr"])

    def _adamw(self, params: list[Any], group: Group) -> None:
        means, squares, steps = (
            [self.state[param][name] for param in params]
            for name in ("exp_avg", "exp_avg_sq", "step")
        )
        adamw(
            params,
            [param.grad for param in params],
            means,
            squares,
            [],
            steps,
            fused=True,
            amsgrad=False,
            maximize=False,
            beta1=group["betas"][0],
            beta2=group["betas"][1],
            lr=group["lr"] * group["adam_ratio"],
            weight_decay=group["weight_decay"],
            eps=group["eps"],
        )
