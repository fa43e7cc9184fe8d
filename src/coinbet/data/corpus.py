"""A text source, tokenised once into flat arrays on disk.

For each split, `tokens` holds all token ids in a row. A corpus of lines has an end-of-line token
before the first line and after each. A corpus of documents has no marks, but two more arrays of
offsets into `tokens`: `documents` (each start, then the end) and `boundaries` (each place where
one sentence ends and another of the same document starts).
"""

import itertools
import re
from collections.abc import Iterable, Iterator
from contextlib import ExitStack
from pathlib import Path
from typing import Any

import numpy as np
from tokenizers import Tokenizer

from coinbet.data.cache import Entry, cached, digest_files
from coinbet.data.splits import SPLITS, held_out
from coinbet.data.text_source import Record, TextSource
from coinbet.data.vocabulary import Vocabulary, id_count
from coinbet.errors import UserError
from coinbet.progress import progress_bar

END_OF_LINE = "<eos>"
_CHARACTERS_AT_ONCE = 1 << 19
# A space after a full stop, unless that follows an initial or comes before a lower-case word.
_SENTENCE_END = re.compile(r"(?<=[.!?])(?<!\b[A-Z]\.) (?![a-z0-9])")


def tokenised(source: TextSource, vocabulary: Vocabulary, max_holdout: int) -> Entry:
    def build(folder: Path) -> dict[str, Any]:
        splits = _Splits(source, max_holdout)
        training = with_progress(splits.records("train"), "learning the vocabulary", None)
        tokenizer = vocabulary.build(itertools.chain.from_iterable(training))
        tokenizer.save(str(folder / "tokenizer.json"))
        tokenizer.encode_special_tokens = True  # a "[MASK]" in the text is text
        dtype = "uint16" if id_count(tokenizer) <= 1 << 16 else "uint32"
        write = _write_documents if source.documents else _write_lines
        counts = {}
        for split in splits.names:
            records = with_progress(
                splits.records(split), f"tokenising {split}", splits.size(split)
            )
            counts[split] = write(in_groups(records), tokenizer, dtype, folder / split)
        fingerprint = digest_files(sorted(folder.glob("*-*")))
        return {"dtype": dtype, "counts": counts, "fingerprint": fingerprint}

    return cached("text", [source.identity(), vocabulary.identity(), max_holdout], build)


class _Splits:
    """The source's splits, with validation held out of training where it has none."""

    def __init__(self, source: TextSource, max_holdout: int) -> None:
        self.source = source
        self.names = [split for split in SPLITS if split in {*source.parts, "validation"}]
        self.total, self.held = 0, set[int]()
        self.holds_out = "validation" not in source.parts
        if self.holds_out:
            self.total = sum(1 for _ in with_progress(source.records("train"), "counting", None))
            if self.total == 1 and not source.documents:
                raise UserError(
                    f"{source.location} has one record, so none can be held out for validation; "
                    "break it into lines, or add a validation file"
                )
            # A false next sentence comes from another document, so there must be several.
            least = 8 if source.documents else 1
            self.held = set(held_out(self.total, max_holdout, least).tolist())

    def size(self, split: str) -> int | None:
        known = {"train": self.total - len(self.held), "validation": len(self.held)}
        return known.get(split) if self.holds_out else None

    def records(self, split: str) -> Iterator[Record]:
        if split == "test" or not self.holds_out:
            return self.source.records(split)
        numbered = enumerate(self.source.records("train"))
        return (record for i, record in numbered if (i in self.held) == (split == "validation"))


def _write_lines(
    groups: Iterable[list[Record]], tokenizer: Tokenizer, dtype: str, stem: Path
) -> dict[str, int]:
    end = tokenizer.get_vocab()[END_OF_LINE]
    counts = {"tokens": 0, "words": 0}
    with Path(f"{stem}-tokens").open("wb") as file:
        file.write(np.array([end], dtype).tobytes())
        for records in groups:
            lines = list(itertools.chain.from_iterable(records))
            tokens: list[int] = []
            for ids in encode(tokenizer, lines):
                tokens += ids
                tokens.append(end)
            file.write(np.array(tokens, dtype).tobytes())
            counts["tokens"] += len(tokens)
            # By the benchmarks' convention, the end of a line counts as a word.
            counts["words"] += sum(line.count(" ") + 2 for line in lines)
    return counts


def _write_documents(
    groups: Iterable[list[Record]], tokenizer: Tokenizer, dtype: str, stem: Path
) -> dict[str, int]:
    counts = {"tokens": 0, "documents": 0, "boundaries": 0}
    with ExitStack() as stack:
        files = {name: stack.enter_context(Path(f"{stem}-{name}").open("wb")) for name in counts}
        for records in groups:
            documents = [
                [sentence for line in record for sentence in _SENTENCE_END.split(line)]
                for record in records
            ]
            encoded = iter(encode(tokenizer, list(itertools.chain.from_iterable(documents))))
            found: dict[str, list[int]] = {name: [] for name in counts}
            for document in documents:
                sentences = [ids for ids in itertools.islice(encoded, len(document)) if ids]
                for number, ids in enumerate(sentences if len(sentences) > 1 else []):
                    offset = counts["tokens"] + len(found["tokens"])
                    found["boundaries" if number else "documents"].append(offset)
                    found["tokens"] += ids
            for name, values in found.items():
                files[name].write(
                    np.array(values, dtype if name == "tokens" else "int64").tobytes()
                )
                counts[name] += len(values)
        files["documents"].write(np.int64(counts["tokens"]).tobytes())
    return counts


def encode(tokenizer: Tokenizer, texts: list[str]) -> list[list[int]]:
    return [text.ids for text in tokenizer.encode_batch_fast(texts, add_special_tokens=False)]


def in_groups(records: Iterable[Record]) -> Iterator[list[Record]]:
    group: list[Record] = []
    characters = 0
    for record in records:
        group.append(record)
        characters += sum(map(len, record))
        if characters >= _CHARACTERS_AT_ONCE:
            yield group
            group, characters = [], 0
    yield group


def with_progress(records: Iterable[Record], label: str, total: int | None) -> Iterator[Record]:
    yield from progress_bar(records, label, total, leave=False, unit=" records", unit_scale=True)
