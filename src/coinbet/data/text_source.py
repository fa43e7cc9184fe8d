"""Text as a stream of records: rows of a table, or lines or documents of a plain file."""

import itertools
from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path
from typing import Any

from pyarrow.parquet import ParquetFile

from coinbet.data.cache import digest_files
from coinbet.data.location import READERS, HubSet, file_errors, hub_errors, load_file, pick_column
from coinbet.data.splits import extension, files_by_split
from coinbet.errors import UserError

MAX_RECORD_CHARACTERS = 10_000_000  # a record is tokenised whole, so this bounds memory
_ROWS_AT_ONCE = 512

Record = list[str]
"""The lines of a record: none is blank, and words are separated by one space."""


@dataclass
class TextSource:
    location: Path | HubSet
    column: str | None
    max_records: dict[str, int]
    documents: bool
    """In plain text, whether a record runs to the next blank line or is a single line."""

    @cached_property
    def parts(self) -> dict[str, Any]:
        """By split: a list of local files, or a table on the hub."""
        if isinstance(self.location, HubSet):
            # Someone who wants only the first records should not wait for all of them.
            return self.location.load(streaming=bool(self.max_records))
        return files_by_split(self.location, READERS)

    def identity(self) -> object:
        """Changes when the records do. A hub set goes by name, to need no network later."""
        content: object = repr(self.location)
        if isinstance(self.location, Path):
            content = {
                split: [digest_files(files), [extension(file) for file in files]]
                for split, files in self.parts.items()
            }
        return [content, self.column, self.max_records, self.documents]

    def records(self, split: str) -> Iterator[Record]:
        return itertools.islice(self._all_records(split), self.max_records.get(split))

    def _all_records(self, split: str) -> Iterator[Record]:
        if isinstance(self.location, HubSet):
            with hub_errors("data.path", self.location.id):
                texts = texts_in(chunks(self.parts[split]), self.column, self.location)
                yield from _tidy(texts, self.location)
            return
        for file in self.parts[split]:
            plain = extension(file) == ".txt"
            with file_errors(file):
                texts = texts_in(_file_chunks(file), None if plain else self.column, file)
                if plain and self.documents:
                    texts = _between_blank_lines(texts)
                yield from _tidy(texts, file)


def texts_in(row_chunks: Iterable[Any], wanted: str | None, source: object) -> Iterator[str]:
    """One text for each row; an empty cell is an empty text."""
    for rows in row_chunks:
        column = pick_column("data.column", wanted, ["text", "sentence"], rows.column_names, source)
        for text in rows[column].to_pylist():
            if not isinstance(text, str | None):
                raise UserError(f"{source}: column {column!r} holds {text!r:.40}, not text")
            if len(text or "") > MAX_RECORD_CHARACTERS:
                raise _too_long(source)
            yield text or ""


def chunks(table: Any) -> Iterator[Any]:
    return table.with_format("arrow").iter(_ROWS_AT_ONCE)


def _file_chunks(file: Path) -> Iterator[Any]:
    if extension(file) != ".parquet":
        return chunks(load_file(file, streaming=True))
    # `datasets` uses Arrow's scanner, which reads ahead without limit: all of a file, if we lag.
    reader = ParquetFile(file, buffer_size=1 << 20, pre_buffer=False)
    return reader.iter_batches(_ROWS_AT_ONCE, use_threads=False)


def _between_blank_lines(lines: Iterable[str]) -> Iterator[str]:
    for blank, run in itertools.groupby(lines, key=lambda line: not line.strip()):
        if not blank:
            document, length = [], 0
            for line in run:
                document.append(line)
                length += len(line) + 1
                if length > MAX_RECORD_CHARACTERS + 1:
                    break  # it will be refused; read no further
            yield "\n".join(document)


def _tidy(texts: Iterable[str], source: object) -> Iterator[Record]:
    empty = True
    for text in texts:
        if len(text) > MAX_RECORD_CHARACTERS:
            raise _too_long(source)
        lines = (" ".join(line.split()) for line in text.replace("\ufeff", "").split("\n"))
        if record := [line for line in lines if line]:
            empty = False
            yield record
    if empty:
        raise UserError(f"{source} holds no text")


def _too_long(source: object) -> UserError:
    return UserError(
        f"{source} has a record of more than {MAX_RECORD_CHARACTERS:,} characters; "
        "break it into lines, and put blank lines between documents"
    )
