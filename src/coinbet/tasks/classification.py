"""Classification, for any model that maps a batch's `features` to logits."""

from collections.abc import Mapping
from typing import ClassVar

import torch
from torch import Tensor
from torch.nn import functional

from coinbet.tasks.base import Batch, Task


class Classification(Task):
    ranks: ClassVar[tuple[int, ...]] = (1,)
    """For each k, `topk` is how often the label is among the k likeliest classes."""

    def logits(self, batch: Batch) -> Tensor:
        return self.model(batch["features"].to(self.dtype))

    def loss(self, batch: Batch) -> Tensor:
        return functional.cross_entropy(self.logits(batch), batch["labels"])

    def totals(self, batch: Batch) -> dict[str, Tensor]:
        logits, labels = self.logits(batch).float(), batch["labels"]
        hits = logits.topk(min(max(self.ranks), logits.shape[1])).indices == labels[:, None]
        return {
            "examples": torch.tensor(len(labels)),
            "loss": functional.cross_entropy(logits, labels, reduction="sum"),
            **{f"top{rank}": hits[:, :rank].sum() for rank in self.ranks},
        }

    def metrics(self, totals: Mapping[str, Tensor]) -> dict[str, Tensor]:
        examples = totals["examples"]
        return {name: total / examples for name, total in totals.items() if name != "examples"}
