"""Dropout and attention. On a GPU these are PyTorch's; on a CPU, PyTorch's are slow."""

import math

import numpy as np
import torch
from torch import Tensor, nn
from torch.nn import functional

_LEVELS = 1 << 16


class Dropout(nn.Dropout):
    """On a CPU it spends 16 random bits on a decision, where PyTorch draws a whole double."""

    def forward(self, input: Tensor) -> Tensor:
        dropped = round(self.p * _LEVELS)
        if not (self.training and input.is_cpu and 0 < dropped < _LEVELS):
            return super().forward(input)
        kept = _keep_mask(torch.randint(1 << 62, ()), list(input.shape), dropped)
        return input * kept.to(input.dtype) * (_LEVELS / (_LEVELS - dropped))


@torch.library.custom_op("coinbet::keep_mask", mutates_args=())
def _keep_mask(seed: Tensor, shape: list[int], dropped: int) -> Tensor:
    count = math.prod(shape)
    bits = np.random.SFC64(int(seed)).random_raw(math.ceil(count / 4)).view(np.uint16)
    return torch.from_numpy((bits[:count] >= dropped).view(np.uint8).reshape(shape))


@_keep_mask.register_fake
def _(seed: Tensor, shape: list[int], dropped: int) -> Tensor:
    return seed.new_empty(shape, dtype=torch.uint8)


def attend(
    query: Tensor, key: Tensor, value: Tensor, dropout: nn.Dropout, visible: Tensor | None = None
) -> Tensor:
    """Attention over batch × length × heads × size, to the `visible` keys or else causally."""
    query, key, value = (part.transpose(1, 2) for part in (query, key, value))
    if query.is_cpu:  # two batched products beat the fused CPU kernel, which has no dropout
        if visible is None:
            visible = torch.ones(query.shape[2], key.shape[2], dtype=torch.bool).tril()
        bias = torch.zeros_like(visible, dtype=query.dtype).masked_fill(~visible, -math.inf)
        scores = (query * query.shape[-1] ** -0.5) @ key.mT + bias
        attended = dropout(scores.softmax(-1)) @ value
    else:
        attended = functional.scaled_dot_product_attention(
            query, key, value, visible, dropout.p * dropout.training, is_causal=visible is None
        )
    return attended.transpose(1, 2).flatten(2)
