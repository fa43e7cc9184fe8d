"""Data for BERT pretraining (Devlin et al., NAACL 2019): masked pairs of text segments.

An example is built around a sentence boundary. Segment A is the text that leads up to it. Segment
B is what follows it or, half of the time, what follows a boundary in another document. Both kinds
of B start and end by the same rule, so only their content tells them apart.
"""

import math
from typing import NamedTuple

import numpy as np
import torch
from numpy.typing import NDArray
from tokenizers import Tokenizer
from tokenizers.processors import BertProcessing

from coinbet.data.base import IGNORED, Batch, Description
from coinbet.data.draws import Selection
from coinbet.data.text import TextData
from coinbet.errors import UserError

MASKED_SHARE = 0.15
_MARKS = 3  # [CLS] A [SEP] B [SEP]

Integers = NDArray[np.int64]


class _Pairs(NamedTuple):
    """Columns with one row an example; offsets are into the split's tokens."""

    a_start: Integers
    a_length: Integers
    b_start: Integers
    b_length: Integers
    is_random: NDArray[np.bool_]

    @property
    def masked(self) -> Integers:
        return _masked_among(self.a_length + self.b_length)


class SentencePairs(TextData):
    """Batches in the names that `transformers` uses, with the masked positions listed."""

    reads_documents = True
    special_tokens = ("[PAD]", "[CLS]", "[SEP]", "[MASK]")
    shortest_sequence = _MARKS + 2

    def prepare(self) -> Description:
        description = super().prepare()
        # The tokenizer that a run keeps must frame pairs as training did.
        assert isinstance(description.vocabulary, Tokenizer)
        _, cls, sep, _ = self.special_ids
        description.vocabulary.post_processor = BertProcessing(("[SEP]", sep), ("[CLS]", cls))
        return description

    def model_arguments(self) -> dict[str, int]:
        return {**super().model_arguments(), "pad_token_id": self.special_ids[0]}

    def count_examples(self, split: str) -> int:
        counts = self.counts[split]
        if counts["documents"] < 2:
            raise UserError(
                f"{self.location}: next-sentence prediction needs two documents of two sentences "
                f"in each split, and {split} has {counts['documents']}. A document is a row of a "
                "table or, in plain text, the lines between blank lines."
            )
        return math.ceil(counts["boundaries"] / self._stride(split))

    def batch(self, selection: Selection) -> Batch:
        pad, cls, sep, _ = self.special_ids
        pairs, place = self._pairs(selection), np.arange(self.seq_len)
        first_sep = 1 + pairs.a_length
        last_sep = first_sep + 1 + pairs.b_length
        in_b, real = place > first_sep, place <= last_sep
        offsets = np.where(in_b, pairs.b_start + place - first_sep, pairs.a_start + place) - 1
        text = self.tokens(selection.split).take(offsets, mode="clip").astype(np.int64)
        is_sep = (place == first_sep) | (place == last_sep)
        tokens = np.select([place == 0, is_sep, real], [cls, sep, text], pad)
        positions, labels = self._mask(tokens, real & ~is_sep & (place > 0), pairs, selection)
        whole = selection.whole
        whole_pairs = pairs if whole is None or len(whole) == len(selection) else self._pairs(whole)
        arrays = {
            "input_ids": tokens,
            "token_type_ids": (in_b & real).astype(np.int64),
            "attention_mask": real,
            "masked_positions": positions,
            "masked_labels": labels,
            "next_sentence_label": pairs.is_random[:, 0].astype(np.int64),
            # A pass that divided by its own count would not be a fair part of its step.
            "masked_in_step": np.array(whole_pairs.masked.sum()),
            "passes_in_step": np.array(len(whole_pairs.masked) // len(selection)),
        }
        return {name: torch.from_numpy(array) for name, array in arrays.items()}

    def _stride(self, split: str) -> int:
        """Evaluation takes every so-manyth boundary, to see each token about once."""
        counts = self.counts[split]
        sentences_in_a_sequence = self.seq_len * counts["boundaries"] // counts["tokens"]
        return 1 if split == "train" else max(1, sentences_in_a_sequence)

    def _pairs(self, selection: Selection) -> _Pairs:
        split = selection.split
        boundaries = self.corpus.array(f"{split}-boundaries", np.int64)
        documents = self.corpus.array(f"{split}-documents", np.int64)
        coin, pick, cut = np.hsplit(selection.uniform("pair", 3), 3)

        a_end = boundaries[selection.indices[:, None] * self._stride(split)]
        document = documents.searchsorted(a_end) - 1
        own_first = boundaries.searchsorted(documents[document])
        own_count = boundaries.searchsorted(documents[document + 1]) - own_first
        other = (pick * (len(boundaries) - own_count)).astype(np.int64)
        other += np.where(other >= own_first, own_count, 0)
        is_random = coin < 0.5
        b_start = np.where(is_random, boundaries[other], a_end)

        # Share the room at random; what one segment cannot fill goes to the other.
        room = self.seq_len - _MARKS
        a_most = a_end - documents[document]
        b_most = documents[documents.searchsorted(b_start)] - b_start
        a_wanted = 1 + (cut * (room - 1)).astype(np.int64)
        a_length = np.minimum(a_most, np.maximum(a_wanted, room - b_most))
        b_length = np.minimum(b_most, room - a_length)
        return _Pairs(a_end - a_length, a_length, b_start, b_length, is_random)

    def _mask(
        self, tokens: Integers, maskable: NDArray[np.bool_], pairs: _Pairs, selection: Selection
    ) -> tuple[Integers, Integers]:
        """Corrupt `tokens` in place. Returns positions and labels, padded to a fixed width."""
        width = int(_masked_among(np.array(self.seq_len - _MARKS)))
        order = np.where(maskable, selection.uniform("positions", self.seq_len), 2).argsort(
            kind="stable"
        )
        positions, used = order[:, :width].copy(), np.arange(width) < pairs.masked
        originals = np.take_along_axis(tokens, positions, axis=1)
        fate = selection.uniform("fate", width)
        strangers = (selection.uniform("stranger", width) * self.vocab_size).astype(np.int64)
        shown = np.select(
            [used & (fate < 0.8), used & (fate < 0.9)], [self.special_ids[-1], strangers], originals
        )
        np.put_along_axis(tokens, positions, shown, axis=1)
        return positions, np.where(used, originals, IGNORED)


def _masked_among(lengths: Integers) -> Integers:
    return np.maximum(1, np.rint(MASKED_SHARE * lengths).astype(np.int64))
