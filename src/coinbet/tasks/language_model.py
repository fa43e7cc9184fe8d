"""Next-token prediction, for any model with `features(tokens)` and a linear `head`."""

from collections.abc import Mapping
from typing import Any

from torch import Tensor

from coinbet.tasks.base import Batch, Task
from coinbet.tasks.vocabulary_loss import VocabularyLoss


class LanguageModel(Task):
    model: Any

    def __init__(self, *arguments: Any, **named: Any) -> None:
        super().__init__(*arguments, **named)
        self.vocabulary_loss = VocabularyLoss()

    def compile_model(self) -> None:
        # Blocks share one compiled graph, so the wait does not grow with depth.
        for block in getattr(self.model, "blocks", []):
            block.compile()

    def compile_loss(self) -> None:
        self.vocabulary_loss.fuse()

    def loss(self, batch: Batch) -> Tensor:
        totals = self.totals(batch)
        return totals["loss"] / totals["tokens"]

    def totals(self, batch: Batch) -> dict[str, Tensor]:
        features, targets = self.model.features(batch["tokens"]), batch["targets"]
        loss = self.vocabulary_loss(features, self.model.head, targets)
        return {"loss": loss, "tokens": (targets >= 0).sum(), "words": batch["words"]}

    def metrics(self, totals: Mapping[str, Tensor]) -> dict[str, Tensor]:
        loss = totals["loss"] / totals["tokens"]
        return {
            "loss": loss,
            "perplexity": loss.exp(),
            "word_perplexity": (totals["loss"] / totals["words"]).exp(),
        }
