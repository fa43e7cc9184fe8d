"""Cross-entropy over a large vocabulary, without ever holding all the logits.

Rows go through the output layer a chunk at a time. Each chunk's gradient is taken while its
logits are at hand, so nothing of their size is kept for the backward pass or computed twice.
"""

import math
import warnings
from collections.abc import Callable, Iterator
from typing import Any

import torch
from torch import Tensor, nn
from torch.nn import functional

from coinbet.optim.fusion import CompileError, fuse

# On a CPU a chunk should stay in the cache; on a GPU it should fill the card.
_CPU_LOGITS_AT_ONCE = 1 << 22
_GPU_LOGITS_AT_ONCE = 1 << 27

Kernel = Callable[[Tensor, Tensor], tuple[Tensor, Tensor, Tensor]]


class VocabularyLoss(nn.Module):
    """Summed cross-entropy of `head(features)`. Rows with a negative target do not count."""

    def __init__(self) -> None:
        super().__init__()
        self.kernel: Kernel = _loss_and_powers

    def fuse(self) -> None:
        self.kernel = fuse(_loss_and_powers, None)  # type: ignore[arg-type, assignment]

    def forward(self, features: Tensor, head: nn.Linear, targets: Tensor) -> Tensor:
        arguments = features.flatten(0, -2), head.weight, head.bias, targets.flatten()
        try:
            return _ChunkedLoss.apply(*arguments, self.kernel, torch.is_grad_enabled())
        except CompileError as error:
            warnings.warn(f"The loss runs unfused, which is slower: {error}", stacklevel=1)
            self.kernel = _loss_and_powers
            return self(features, head, targets)


def _loss_and_powers(logits: Tensor, wanted_logits: Tensor) -> tuple[Tensor, Tensor, Tensor]:
    """Each row's loss, its softmax times some total, and that total: dividing would cost a pass."""
    precise = logits.to(torch.promote_types(logits.dtype, torch.float32))
    top = precise.amax(1, keepdim=True) + 3  # the margin keeps a million powers within float16
    powers = (precise - top).mul_(math.log2(math.e)).exp2_()  # exp2 is twice as quick as exp
    total = powers.sum(1, keepdim=True)
    return top - wanted_logits + total.log(), powers.to(logits.dtype), total


def _chunks(features: Tensor, weight: Tensor) -> Iterator[slice]:
    limit = _CPU_LOGITS_AT_ONCE if features.is_cpu else _GPU_LOGITS_AT_ONCE
    # With fewer rows than the width, adding up the weight's gradient would cost the most.
    most_rows = max(limit // len(weight), weight.shape[1])
    size = math.ceil(len(features) / math.ceil(len(features) / most_rows))
    return (slice(start, start + size) for start in range(0, len(features), size))


class _ChunkedLoss(torch.autograd.Function):
    @staticmethod
    def forward(
        context: Any,
        features: Tensor,
        weight: Tensor,
        bias: Tensor | None,
        targets: Tensor,
        kernel: Kernel,
        learning: bool,
    ) -> Tensor:
        device, dtype = features.device.type, weight.dtype
        if torch.is_autocast_enabled(device):
            dtype = torch.get_autocast_dtype(device)
        counted, targets = (targets >= 0)[:, None], targets.clamp(min=0)[:, None]
        inputs, matrix = features.to(dtype), weight.to(dtype)
        offset = None if bias is None else bias.to(dtype)
        losses, feature_slopes = [], []
        weight_slope = torch.zeros_like(weight) if learning else None
        bias_slope = torch.zeros_like(bias) if learning and bias is not None else None
        with torch.autocast(device, enabled=False):
            for rows in _chunks(features, weight):
                logits = functional.linear(inputs[rows], matrix, offset)
                loss, slope, total = kernel(logits, logits.gather(1, targets[rows]))
                losses.append(loss)
                if weight_slope is None:
                    continue
                slope.scatter_(1, targets[rows], (torch.expm1(-loss) * total).to(dtype))
                # Rows are scaled, or zeroed, in the narrow factors and not in the wide slope.
                share = counted[rows] / total
                feature_slopes.append((slope @ matrix) * share)
                weight_slope += slope.T @ (inputs[rows] * share).to(dtype)
                if bias_slope is not None:
                    bias_slope += (share.T.to(dtype) @ slope)[0]
            if learning:
                feature_slope = torch.cat(feature_slopes).to(features.dtype)
                context.save_for_backward(feature_slope, weight_slope, bias_slope)
            return (torch.cat(losses) * counted).sum()

    @staticmethod
    def backward(context: Any, outer: Tensor) -> tuple[Tensor | None, ...]:
        slopes = [None if slope is None else slope * outer for slope in context.saved_tensors]
        return *slopes, None, None, None
