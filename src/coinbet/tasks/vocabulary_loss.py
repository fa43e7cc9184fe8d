"""Cross-entropy over a large vocabulary, without ever holding all the logits.

Rows go through the output layer a chunk at a time. Each chunk's gradient is taken while its
logits are at hand, so nothing of their size is kept for the backward pass or computed twice.
"""

from collections.abc import Callable, Iterator
from typing import Any

import torch
from torch import Tensor, nn
from torch.nn import functional

# On a CPU a chunk should stay in the cache; on a GPU it should fill the card.
_CPU_LOGITS_AT_ONCE = 1 << 22
_GPU_LOGITS_AT_ONCE = 1 << 27


class VocabularyLoss:
    """Summed cross-entropy of `head(features)`. Rows with a negative target do not count."""

    def __init__(self) -> None:
        self._loss_and_slope = _loss_and_slope

    def compile(self) -> None:
        self._loss_and_slope = torch.compile(_loss_and_slope, dynamic=False)

    def __call__(self, features: Tensor, head: nn.Linear, targets: Tensor) -> Tensor:
        return _ChunkedLoss.apply(
            features.flatten(0, -2), head.weight, head.bias, targets.flatten(), self._loss_and_slope
        )

    @staticmethod
    def score(features: Tensor, head: nn.Linear, targets: Tensor) -> tuple[Tensor, Tensor]:
        """For evaluation: the summed loss, and how many targets had the largest logit."""
        features, targets = features.flatten(0, -2), targets.flatten()
        loss, correct = torch.zeros(2, device=features.device)
        for rows in _chunks(features, head.weight):
            logits, wanted = head(features[rows]), targets[rows]
            loss += functional.cross_entropy(logits.float(), wanted, reduction="sum")
            correct += (logits.argmax(1) == wanted).sum()
        return loss, correct


def _chunks(features: Tensor, weight: Tensor) -> Iterator[slice]:
    limit = _CPU_LOGITS_AT_ONCE if features.is_cpu else _GPU_LOGITS_AT_ONCE
    # With fewer rows than this, reading the weights would cost more than using them.
    most_rows = max(limit // len(weight), weight.shape[1])
    count = -(-len(features) // most_rows)
    size = -(-len(features) // count)
    return (slice(start, start + size) for start in range(0, len(features), size))


def _loss_and_slope(logits: Tensor, targets: Tensor) -> tuple[Tensor, Tensor]:
    """Each row's loss, and its gradient with respect to the logits."""
    precise = torch.promote_types(logits.dtype, torch.float32)
    log_odds = logits.log_softmax(1, dtype=precise)
    loss = -log_odds.gather(1, targets[:, None])[:, 0]
    slope = log_odds.exp_().scatter_(1, targets[:, None], torch.expm1(-loss)[:, None])
    return loss, slope.to(logits.dtype)


class _ChunkedLoss(torch.autograd.Function):
    @staticmethod
    def forward(
        context: Any,
        features: Tensor,
        weight: Tensor,
        bias: Tensor | None,
        targets: Tensor,
        loss_and_slope: Callable[[Tensor, Tensor], tuple[Tensor, Tensor]],
    ) -> Tensor:
        device = features.device.type
        dtype = (
            torch.get_autocast_dtype(device) if torch.is_autocast_enabled(device) else weight.dtype
        )
        counted, targets = targets >= 0, targets.clamp(min=0)
        inputs, matrix = features.to(dtype), weight.to(dtype)
        offset, shares = None if bias is None else bias.to(dtype), counted.to(dtype)
        features_slope, weight_slope = torch.empty_like(features), torch.zeros_like(weight)
        bias_slope = None if bias is None else torch.zeros_like(bias)
        losses = []
        with torch.autocast(device, enabled=False):
            for rows in _chunks(features, weight):
                logits = functional.linear(inputs[rows], matrix, offset)
                loss, slope = loss_and_slope(logits, targets[rows])
                losses.append(loss)
                # Uncounted rows are zeroed in the narrow factors, not in the wide slope.
                share = shares[rows, None]
                features_slope[rows] = (slope @ matrix) * share
                weight_slope += slope.T @ (inputs[rows] * share)
                if bias_slope is not None:
                    bias_slope += (share.T @ slope)[0]
        context.save_for_backward(features_slope, weight_slope, bias_slope)
        return (torch.cat(losses) * counted).sum()

    @staticmethod
    def backward(context: Any, outer: Tensor) -> tuple[Tensor | None, ...]:
        slopes = [None if slope is None else slope * outer for slope in context.saved_tensors]
        return *slopes, None, None
