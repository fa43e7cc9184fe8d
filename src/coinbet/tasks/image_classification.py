"""Image classification, for any model that maps images to logits."""

from collections.abc import Mapping
from typing import Any

import torch
from torch import Tensor
from torch.nn import functional

from coinbet.tasks.base import Batch, Task


class ImageClassification(Task):
    def __init__(self, *arguments: Any, channels_last: bool | str = "auto", **named: Any) -> None:
        super().__init__(*arguments, **named)
        # Convolutions are quicker channels last, but a model that calls `view` fails on that.
        if channels_last == "auto":
            channels_last = type(self.model).__module__.startswith(("coinbet.", "torchvision."))
        self.channels_last = bool(channels_last)

    def configure_model(self) -> None:
        if self.channels_last:
            self.model.to(memory_format=torch.channels_last)  # type: ignore[call-overload]

    def loss(self, batch: Batch) -> Tensor:
        return functional.cross_entropy(self._logits(batch), batch["labels"])

    def totals(self, batch: Batch) -> dict[str, Tensor]:
        logits, labels = self._logits(batch).float(), batch["labels"]
        hits = logits.topk(min(5, logits.shape[1])).indices == labels[:, None]
        return {
            "images": torch.tensor(len(labels)),
            "loss": functional.cross_entropy(logits, labels, reduction="sum"),
            "top1": hits[:, 0].sum(),
            "top5": hits.sum(),
        }

    def metrics(self, totals: Mapping[str, Tensor]) -> dict[str, Tensor]:
        return {name: totals[name] / totals["images"] for name in ("loss", "top1", "top5")}

    def _logits(self, batch: Batch) -> Tensor:
        images = batch["images"].to(self.dtype)
        return self.model(images if self.channels_last else images.contiguous())
