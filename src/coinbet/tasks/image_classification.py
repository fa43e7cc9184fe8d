"""Image classification, for any model that maps images to logits."""

from collections.abc import Mapping

import torch
from torch import Tensor
from torch.nn import functional

from coinbet.tasks.base import Batch, Task


class ImageClassification(Task):
    def configure_model(self) -> None:
        # The layout that oneDNN's and cuDNN's convolutions work in; any other is converted.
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
        return self.model(batch["images"].to(self.dtype))
