"""Labelled texts, such as IMDB's reviews, as the sets of words that they contain.

For each split the cache holds `words`, each text's distinct token ids in a row; `starts`, where
each text begins in it and where the last ends; and `labels`.
"""

import itertools
from collections.abc import Iterable, Iterator
from pathlib import Path
from typing import Any

import numpy as np
import torch
from numpy.typing import NDArray
from tokenizers import Tokenizer

from coinbet.data.base import Batch, DataModule, Description
from coinbet.data.cache import cached, digest_files
from coinbet.data.corpus import encode, in_groups, with_progress
from coinbet.data.draws import Selection, mix, shuffled, unit_interval
from coinbet.data.features import describe_features
from coinbet.data.labels import number_classes, read_labels, rows_by_split
from coinbet.data.location import locate
from coinbet.data.tables import Tables
from coinbet.data.text_source import Record, chunks, texts_in
from coinbet.data.vocabulary import Vocabulary, id_count
from coinbet.errors import UserError, require_count


class BagsOfWords(DataModule):
    """Batches of `labels` and `features`: 1 for each token that a text has, and 0 for the rest.

    Training leaves each word out with probability `dropout`, and scales up the others. Done here,
    that takes a draw for each word that is present, and not for each in the vocabulary.
    """

    def __init__(
        self,
        path: str,
        tokenizer: str,
        vocab_size: int | None = None,
        lowercase: bool = False,
        dropout: float = 0,
        name: str | None = None,
        revision: str | None = None,
        column: str | None = None,
        label_column: str | None = None,
        max_holdout: int = 10_000,
        **batching: Any,
    ) -> None:
        super().__init__(**batching)
        if not isinstance(dropout, int | float) or not 0 <= dropout < 1:
            raise UserError(f"data.dropout must be at least 0 and below 1, not {dropout!r}")
        self.dropout, self.column, self.label_column = dropout, column, label_column
        self.max_holdout = require_count("data.max_holdout", max_holdout)
        self.location = locate(path, name, revision)
        self.vocabulary = Vocabulary(tokenizer, vocab_size, lowercase, special_tokens=())

    def prepare(self) -> Description:
        tables = Tables(self.location, [".parquet", ".jsonl", ".json"])
        settings = [self.column, self.label_column, self.max_holdout, self.vocabulary.identity()]
        inputs = [tables.content, settings]
        self.entry = cached("bags", inputs, lambda folder: self._build(tables.open(), folder))
        tokenizer = Tokenizer.from_file(str(self.entry.folder / "tokenizer.json"))
        self.num_features = id_count(tokenizer)
        return describe_features(self.entry, self.num_features, tokenizer)

    def batch(self, selection: Selection) -> Batch:
        split, texts = selection.split, selection.indices
        starts = self.entry.array(f"{split}-starts", np.int64)
        first, lengths = starts[texts], starts[texts + 1] - starts[texts]
        rows = np.repeat(np.arange(len(texts)), lengths)
        places = np.arange(len(rows)) + (first + lengths - lengths.cumsum())[rows]
        words = self.entry.array(f"{split}-words", np.uint32)[places]
        dropout = self.dropout if split == "train" else 0
        kept = unit_interval(mix(selection.keys[rows] + words)) >= dropout
        features = np.zeros((len(texts), self.num_features), np.float32)
        features[rows, words] = kept / (1 - dropout)
        labels = self.entry.array(f"{split}-labels", np.int64)[texts]
        return {"features": torch.from_numpy(features), "labels": torch.from_numpy(labels)}

    def _build(self, tables: dict[str, Any], folder: Path) -> dict[str, Any]:
        labels, declared = read_labels(tables, self.label_column, self.location)
        class_names, numbers = number_classes(labels, declared, self.location)
        splits = rows_by_split(numbers, self.max_holdout)

        def texts(origin: str, rows: NDArray[np.int64], label: str) -> Iterator[Record]:
            table, source = tables[origin].select(rows), f"{self.location} ({origin})"
            records = ([text] for text in texts_in(chunks(table), self.column, source))
            return with_progress(records, label, len(rows))

        # A vocabulary is learned from the first texts it is given, and a table may be sorted.
        _, training = splits["train"]
        mixed = training[shuffled(np.arange(len(training)), len(training), key=0)]
        sample = texts("train", mixed, "learning the vocabulary")
        tokenizer = self.vocabulary.build(itertools.chain.from_iterable(sample))
        tokenizer.save(str(folder / "tokenizer.json"))
        for split, (origin, rows) in splits.items():
            (folder / f"{split}-labels").write_bytes(numbers[origin][rows].tobytes())
            if not _write(texts(origin, rows, f"tokenising {split}"), tokenizer, folder / split):
                raise UserError(f"{self.location} holds no words in its {split} split")
        return {
            "class_names": class_names,
            "sizes": {split: len(rows) for split, (_, rows) in splits.items()},
            "fingerprint": digest_files(sorted(folder.glob("*-*"))),
        }


def _write(texts: Iterable[Record], tokenizer: Tokenizer, stem: Path) -> int:
    """Returns how many words the bags hold in all."""
    starts = [0]
    with Path(f"{stem}-words").open("wb") as file:
        for group in in_groups(texts):
            for ids in encode(tokenizer, list(itertools.chain.from_iterable(group))):
                bag = np.unique(np.array(ids, np.uint32))
                file.write(bag.tobytes())
                starts.append(starts[-1] + len(bag))
    Path(f"{stem}-starts").write_bytes(np.array(starts, np.int64).tobytes())
    return starts[-1]
