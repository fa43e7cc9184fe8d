"""Prepared data on disk: built once, shared between jobs, and read through memory maps."""

import hashlib
import json
import shutil
from collections.abc import Callable, Iterable
from pathlib import Path
from typing import Any

import numpy as np
import xxhash
from filelock import FileLock
from numpy.typing import DTypeLike, NDArray

from coinbet.paths import cache_root

_LAYOUT_VERSION = 1  # raise it when the same input would be prepared differently


def digest(value: object) -> str:
    return xxhash.xxh3_64_hexdigest(json.dumps(value, sort_keys=True).encode())


def digest_files(paths: Iterable[Path]) -> str:
    """Of the content, since a copy or an edit can keep a file's size and date."""
    digests = []
    for path in paths:
        with path.open("rb") as file:
            digests.append(hashlib.file_digest(file, xxhash.xxh3_128).hexdigest())  # type: ignore[arg-type]
    return digest(digests)


class Entry:
    """A finished cache folder: `facts`, and arrays that each process maps when it needs them."""

    def __init__(self, folder: Path) -> None:
        self.folder = folder
        self.facts: dict[str, Any] = json.loads((folder / "facts.json").read_text())
        self._arrays: dict[str, NDArray[Any]] = {}

    def array(self, name: str, dtype: DTypeLike) -> NDArray[Any]:
        if name not in self._arrays:
            self._arrays[name] = np.asarray(np.memmap(self.folder / name, dtype, mode="r"))
        return self._arrays[name]

    def __reduce__(self) -> tuple[type, tuple[Path]]:
        return Entry, (self.folder,)  # pickling a memory map would copy it


def cached(kind: str, inputs: object, build: Callable[[Path], dict[str, Any]]) -> Entry:
    """The entry for `inputs`. If there is none, `build` fills a folder and returns its facts.

    A job that comes while another builds waits for it. A killed build leaves no entry.
    """
    folder = cache_root() / kind / digest([_LAYOUT_VERSION, inputs])
    if not folder.exists():
        folder.parent.mkdir(parents=True, exist_ok=True)
        with FileLock(folder.with_suffix(".lock")):
            if not folder.exists():
                _build_whole(folder, build)
    return Entry(folder)


def _build_whole(folder: Path, build: Callable[[Path], dict[str, Any]]) -> None:
    draft = folder.with_suffix(".draft")
    shutil.rmtree(draft, ignore_errors=True)
    draft.mkdir()
    try:
        (draft / "facts.json").write_text(json.dumps(build(draft)))
        draft.rename(folder)
    finally:
        shutil.rmtree(draft, ignore_errors=True)
