"""Data for a causal language model: the token stream, cut into windows."""

import math

import numpy as np
import torch

from coinbet.data.base import IGNORED, Batch
from coinbet.data.corpus import END_OF_LINE
from coinbet.data.draws import Selection
from coinbet.data.text import TextData
from coinbet.errors import UserError


class TokenWindows(TextData):
    """Batches of `tokens`, their `targets` one place on, and the `words` that those stand for."""

    reads_documents = False
    special_tokens = (END_OF_LINE,)
    shortest_sequence = 1

    def count_examples(self, split: str) -> int:
        tokens = self.counts[split]["tokens"]
        # Training takes whole windows only; evaluation pads its last, to score every token.
        windows = tokens // self.seq_len if split == "train" else math.ceil(tokens / self.seq_len)
        if not windows:
            raise UserError(
                f"{self.location} is too short: its {split} split has {tokens} tokens, "
                f"and data.seq_len={self.seq_len}"
            )
        return windows

    def batch(self, selection: Selection) -> Batch:
        stream, counts = self.tokens(selection.split), self.counts[selection.split]
        places = selection.indices[:, None] * self.seq_len + np.arange(self.seq_len + 1)
        windows = stream.take(places, mode="clip").astype(np.int64)
        real = places[:, 1:] < len(stream)
        return {
            "tokens": torch.from_numpy(windows[:, :-1].copy()),
            "targets": torch.from_numpy(np.where(real, windows[:, 1:], IGNORED)),
            "words": torch.tensor(float(real.sum()) * counts["words"] / counts["tokens"]),
        }
