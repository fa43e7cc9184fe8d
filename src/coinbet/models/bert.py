"""BERT from `transformers`, with random weights."""

from typing import Any

from torch import nn
from transformers import BertConfig, BertForPreTraining

from coinbet.errors import UserError
from coinbet.models.layers import Dropout


def bert(vocab_size: int, seq_len: int, pad_token_id: int, **config: Any) -> BertForPreTraining:
    """`config` takes `BertConfig`'s names; its defaults are BERT-base."""
    if unknown := config.keys() - BertConfig().to_dict().keys():  # it would accept any name
        raise UserError(f"model.{min(unknown)} is no setting of BertConfig")
    settings = BertConfig(vocab_size=vocab_size, pad_token_id=pad_token_id, **config)
    if seq_len > settings.max_position_embeddings:
        raise UserError(
            f"data.seq_len={seq_len} is more than "
            f"model.max_position_embeddings={settings.max_position_embeddings}"
        )
    model = BertForPreTraining(settings)
    for name, module in list(model.named_modules()):
        if isinstance(module, nn.Dropout):
            model.set_submodule(name, Dropout(module.p))
    return model
