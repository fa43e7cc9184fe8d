"""Which of a user's files belong to which split, and the validation split where there is none."""

import itertools
import os
import re
import sys
from collections.abc import Collection, Iterator
from pathlib import Path

import numpy as np
from numpy.typing import NDArray

from coinbet.data.draws import shuffled
from coinbet.errors import UserError

SPLITS = ("train", "validation", "test")
SPLIT_OF_WORD = {
    **dict.fromkeys(["train", "training"], "train"),
    **dict.fromkeys(["validation", "valid", "val", "dev"], "validation"),
    **dict.fromkeys(["test", "testing"], "test"),
}
_NOT_DATA = {"readme", "license", "licence"}
_HOLDOUT_SHARE = 0.05


def extension(path: Path) -> str:
    """The format's suffix in lower case, behind any `.gz`."""
    return os.path.splitext(path.name.lower().removesuffix(".gz"))[1]  # noqa: PTH122


def visible_files(folder: Path) -> Iterator[Path]:
    """All files below `folder` in a fixed order, but for hidden ones and archivers' litter."""
    for entry in sorted(os.scandir(folder), key=lambda entry: entry.name):
        if entry.name.startswith((".", "__")):
            continue
        if entry.is_dir():
            yield from visible_files(Path(entry.path))
        else:
            yield Path(entry.path)


def files_by_split(path: Path, extensions: Collection[str]) -> dict[str, list[Path]]:
    """Sort a folder's files by the words in their names; a lone file is the training split.

    Files that name no split are training data, unless others are named so.
    """
    kinds = ", ".join(sorted(extensions))
    if path.is_file():
        if extension(path) not in extensions:
            raise UserError(f"{path}: expected a folder or a file ending in {kinds}")
        return {"train": [path]}
    found: dict[str | None, list[Path]] = {}
    for file in visible_files(path):
        if extension(file) in extensions and file.stem.lower() not in _NOT_DATA:
            found.setdefault(split_named_by(file.relative_to(path)), []).append(file)
    found.setdefault("train", found.get(None, []))
    if not found["train"]:
        raise UserError(f"{path} holds no training data: looked for files ending in {kinds}")
    left_out = [] if found["train"] is found.get(None) else found.get(None, [])
    account_for_left_out(left_out, found["train"])
    splits = {split: found[split] for split in SPLITS if split in found}
    for split, files in splits.items():
        _refuse_packed_copies(files)
        _refuse_rival_versions(split, [file for file in files if file.parent == path])
    return splits


def account_for_left_out(left_out: list[Path], training: list[Path]) -> None:
    """A stray `vocab.txt` may be passed over, but not what may well be the data itself."""
    if not left_out:
        return
    what = f"{left_out[0]} and {len(left_out) - 1} more" if left_out[1:] else str(left_out[0])
    if sum(file.stat().st_size for file in left_out) > sum(f.stat().st_size for f in training):
        raise UserError(
            f"{training[0]} is named as training data, but most of the data names no split: "
            f"{what}. Put all training data into a folder called train."
        )
    print(f"Left out, as naming no split: {what}", file=sys.stderr)


def _refuse_packed_copies(files: list[Path]) -> None:
    """Text that is read twice would also be held out and trained on at once."""
    plain = set(files)
    for file in files:
        if file.suffix.lower() == ".gz" and file.with_suffix("") in plain:
            raise UserError(f"{file} lies beside its unpacked copy; remove one of the two")


def _refuse_rival_versions(split: str, files: list[Path]) -> None:
    """`ptb.char.train.txt` beside `ptb.train.txt` is the same text again, not more of it."""
    kinds: dict[tuple[frozenset[str], str], Path] = {}
    for file in files:
        words = _words(file.name.lower().partition(extension(file))[0])
        if words & SPLIT_OF_WORD.keys():
            kinds.setdefault((words, extension(file)), file)  # shards count once
    for ((words, _), first), ((more_words, _), second) in itertools.permutations(kinds.items(), 2):
        if words <= more_words:
            raise UserError(
                f"{first} and {second} look like two versions of the same {split} data; "
                f"give a folder with one of them, or put both into a folder called {split}"
            )


def _words(name: str) -> frozenset[str]:
    return frozenset(re.findall("[a-z]+", name.lower()))


def split_named_by(relative: Path) -> str | None:
    for part in relative.parts:  # a folder's name outranks the names of its files
        named = {SPLIT_OF_WORD.get(word) for word in _words(part)} - {None}
        if len(named) > 1:
            raise UserError(f"{relative}: the name fits more than one split; rename it")
        if named:
            return named.pop()
    return None


def held_out(size: int, most: int, least: int = 1) -> NDArray[np.int64]:
    """Sorted indices of the training records that serve for validation, whatever the seed."""
    count = min(max(least, min(round(size * _HOLDOUT_SHARE), most)), size // 2)
    return np.sort(shuffled(np.arange(count), size, key=0))
