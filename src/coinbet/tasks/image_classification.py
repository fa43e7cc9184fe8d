"""Image classification, for any model that maps images to logits."""

from typing import Any

import torch
from torch import Tensor, nn

from coinbet.tasks.base import Batch
from coinbet.tasks.classification import Classification


class ImageClassification(Classification):
    ranks = (1, 5)

    def __init__(self, *arguments: Any, channels_last: bool | str = "auto", **named: Any) -> None:
        super().__init__(*arguments, **named)
        # Convolutions are quicker channels last, but a model that calls `view` fails on that.
        if channels_last == "auto":
            channels_last = type(self.model).__module__.startswith(("coinbet.", "torchvision."))
        self.channels_last = bool(channels_last) and not any(map(_is_unsafe, self.model.modules()))

    def configure_model(self) -> None:
        if self.channels_last:
            self.model.to(memory_format=torch.channels_last)  # type: ignore[call-overload]

    def logits(self, batch: Batch) -> Tensor:
        images = batch["images"].to(self.dtype)
        return self.model(images if self.channels_last else images.contiguous())


def _is_unsafe(module: nn.Module) -> bool:
    """Channels last, oneDNN's gradient of a narrow, strided 1 × 1 convolution overruns its buffer.

    See https://github.com/uxlfoundation/oneDNN/issues/6035. Narrow means less than a vector.
    """
    return (
        isinstance(module, nn.Conv2d)
        and module.kernel_size == (1, 1)
        and module.stride != (1, 1)
        and module.in_channels // module.groups < 16
    )
