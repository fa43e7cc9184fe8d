"""BERT pretraining: masked tokens and next-sentence prediction, on a `BertForPreTraining`.

The loss and gradients are those of the model's own `forward`. But only [CLS] and the masked
positions reach the loss, so the last layer and the vocabulary are computed for those alone.
"""

import json
from collections.abc import Mapping
from typing import Any

import torch
from torch import Tensor
from torch.nn import functional

from coinbet.models.layers import attend
from coinbet.tasks.base import Batch, Task
from coinbet.tasks.vocabulary_loss import VocabularyLoss


class BertPretraining(Task):
    model: Any

    def __init__(self, *arguments: Any, **named: Any) -> None:
        super().__init__(*arguments, **named)
        self.vocabulary_loss = VocabularyLoss()
        self._apply_layer = _apply_layer

    def compile_model(self) -> None:
        self._apply_layer = torch.compile(_apply_layer, dynamic=False)

    def compile_loss(self) -> None:
        self.vocabulary_loss.fuse()

    def loss(self, batch: Batch) -> Tensor:
        features, pair_logits = self._predict(batch)
        decoder = self.model.cls.predictions.decoder
        masked = self.vocabulary_loss(features, decoder, batch["masked_labels"])
        pairs = functional.cross_entropy(pair_logits, batch["next_sentence_label"])
        return masked * batch["passes_in_step"] / batch["masked_in_step"] + pairs

    def totals(self, batch: Batch) -> dict[str, Tensor]:
        features, pair_logits = self._predict(batch)
        labels, pair_labels = batch["masked_labels"], batch["next_sentence_label"]
        decoder = self.model.cls.predictions.decoder
        return {
            "mlm": (labels >= 0).sum(),
            "mlm_loss": self.vocabulary_loss(features, decoder, labels),
            "mlm_accuracy": (decoder(features).argmax(-1) == labels).sum(),
            "nsp": torch.tensor(len(pair_labels)),
            "nsp_loss": functional.cross_entropy(pair_logits, pair_labels, reduction="sum"),
            "nsp_accuracy": (pair_logits.argmax(1) == pair_labels).sum(),
        }

    def metrics(self, totals: Mapping[str, Tensor]) -> dict[str, Tensor]:
        means = {
            f"{part}_{name}": totals[f"{part}_{name}"] / totals[part]
            for part in ("mlm", "nsp")
            for name in ("loss", "accuracy")
        }
        return {"loss": means["mlm_loss"] + means["nsp_loss"], **means}

    def companion_files(self) -> dict[str, str]:
        """What `from_pretrained` needs, for the model and for the tokenizer."""
        tokenizer = {
            "tokenizer_class": "PreTrainedTokenizerFast",
            "model_input_names": ["input_ids", "token_type_ids", "attention_mask"],
            "model_max_length": self.model.config.max_position_embeddings,
            **{f"{name}_token": f"[{name.upper()}]" for name in ("pad", "cls", "sep", "mask")},
        }
        return {
            "config.json": self.model.config.to_json_string(),
            "tokenizer_config.json": json.dumps(tokenizer, indent=2),
        }

    def _predict(self, batch: Batch) -> tuple[Tensor, Tensor]:
        """The decoder's input at the masked positions, and the next-sentence logits."""
        bert, heads = self.model.bert, self.model.cls
        visible = batch["attention_mask"][:, None, None, :]
        states = bert.embeddings(batch["input_ids"], batch["token_type_ids"])
        *layers, last = bert.encoder.layer
        for layer in layers:
            states = self._apply_layer(layer, states, None, visible)
        wanted = functional.pad(batch["masked_positions"], (1, 0))  # [CLS] is at 0
        states = self._apply_layer(last, states, wanted, visible)
        features = heads.predictions.transform(states[:, 1:])
        return features, heads.seq_relationship(bert.pooler(states))


def _apply_layer(layer: Any, states: Tensor, wanted: Tensor | None, visible: Tensor) -> Tensor:
    """A `BertLayer`'s output at the `wanted` positions, or at all."""
    attention, inputs = layer.attention.self, states
    if wanted is not None:
        inputs = states.gather(1, wanted[..., None].expand(-1, -1, states.shape[-1]))
    query, key, value = (
        projected.unflatten(-1, (attention.num_attention_heads, -1))
        for projected in (attention.query(inputs), attention.key(states), attention.value(states))
    )
    mixed = layer.attention.output(attend(query, key, value, attention.dropout, visible), inputs)
    return layer.output(layer.intermediate(mixed), mixed)
