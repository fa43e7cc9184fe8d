"""Labelled, still encoded images: from class folders, parquet files or the hub."""

import os
from collections.abc import Callable
from dataclasses import dataclass
from functools import cache
from pathlib import Path
from typing import Any, Protocol, TypeGuard, TypeVar

import numpy as np
from numpy.typing import NDArray

from coinbet.data.cache import digest
from coinbet.data.labels import Labels, number_classes, read_labels, rows_by_split
from coinbet.data.location import HubSet, datasets_library, file_errors, pick_column
from coinbet.data.splits import (
    SPLIT_OF_WORD,
    account_for_left_out,
    extension,
    split_named_by,
    visible_files,
)
from coinbet.data.tables import Tables
from coinbet.errors import UserError

_IMAGE_EXTENSIONS = {
    *(".jpg", ".jpeg", ".jpe", ".jfif", ".png", ".gif", ".webp", ".avif", ".heic"),
    *(".bmp", ".tif", ".tiff", ".ppm", ".pgm"),
}

T = TypeVar("T")


class Store(Protocol):
    def read(self, row: int) -> bytes: ...

    def name(self, row: int) -> str: ...


@dataclass(frozen=True)
class Images:
    """One split: some rows of a store, with their labels."""

    store: Store
    rows: NDArray[np.int64]
    labels: NDArray[np.int64]

    def __len__(self) -> int:
        return len(self.rows)

    def apply(self, index: int, decode: Callable[[bytes], T]) -> T:
        row = int(self.rows[index])
        with file_errors(self.store.name(row)):
            return decode(self.store.read(row))


class ImageSource:
    def __init__(
        self,
        location: Path | HubSet,
        image_column: str | None,
        label_column: str | None,
        max_holdout: int,
    ) -> None:
        self.location, self.max_holdout = location, max_holdout
        self.columns = image_column, label_column
        files = list(visible_files(location)) if _is_folder(location) else []
        self.tables: Tables | None = None
        if _is_folder(location) and not any(extension(file) == ".parquet" for file in files):
            self.photos = [file for file in files if extension(file) in _IMAGE_EXTENSIONS]
            content: object = digest([_stamp(file) for file in self.photos])
        else:
            self.tables = Tables(location, [".parquet"])
            content = self.tables.content
        self.identity = [content, self.columns, max_holdout]

    def open(self) -> tuple[list[str], dict[str, Images]]:
        """The class names, and the splits that have labels."""
        if self.tables:
            tables = self.tables.open()
            stores = {split: self._column(table, split) for split, table in tables.items()}
            labels, names = read_labels(tables, self.columns[1], self.location)
        else:
            assert isinstance(self.location, Path)
            (stores, labels), names = _class_folders(self.location, self.photos), None
        names, numbers = number_classes(labels, names, self.location)
        return names, {
            split: Images(stores[origin], rows, numbers[origin][rows])
            for split, (origin, rows) in rows_by_split(numbers, self.max_holdout).items()
        }

    def _column(self, table: Any, split: str) -> Store:
        source, found = f"{self.location} ({split})", table.column_names
        image = pick_column("data.image_column", self.columns[0], ["image", "img"], found, source)
        undecoded = datasets_library().Image(decode=False)
        with file_errors(f"column {image!r} of {source}"):
            return _Column(table.select_columns(image).cast_column(image, undecoded), image, source)


class _Files:
    def __init__(self, files: list[Path]) -> None:
        # One array, not a million objects whose reference counts each loader worker would copy.
        self.paths = np.array([bytes(file) for file in files])

    def read(self, row: int) -> bytes:
        return Path(self.name(row)).read_bytes()

    def name(self, row: int) -> str:
        return os.fsdecode(self.paths[row])


@dataclass
class _Column:
    table: Any
    column: str
    source: str

    def read(self, row: int) -> bytes:
        image = self.table[row][self.column]
        if image is None:
            raise ValueError("it has no image")
        return image["bytes"] or Path(image["path"]).read_bytes()

    def name(self, row: int) -> str:
        return f"row {row} of {self.source}"


def _stamp(file: Path) -> tuple[str, int, int, int]:
    """Stands in for a photo's content, which is too much to read at every start."""
    status = file.stat()
    return str(file), status.st_size, status.st_mtime_ns, status.st_ctime_ns


def _is_folder(location: Path | HubSet) -> TypeGuard[Path]:
    return isinstance(location, Path) and location.is_dir()


def _class_folders(root: Path, photos: list[Path]) -> tuple[dict[str, Store], Labels]:
    """`root/split/class/...` where there is a training folder, else `root/class/...`."""
    paths = [(photo, photo.parts[len(root.parts) :]) for photo in photos]
    # A folder called "train" with photos directly in it is a class, as in a set of vehicles.
    tops = {parts[0] for _, parts in paths if len(parts) > 2}
    has_splits = any(split_named_by(Path(top)) == "train" for top in tops)
    if not has_splits:
        _refuse_misplaced_splits(root, {parts[:-1] for _, parts in paths if len(parts) > 2})
    split_of = cache(lambda top: split_named_by(Path(top)) if has_splits else "train")
    files: dict[str, list[Path]] = {}
    labels: Labels = {}
    left_out = []
    for photo, parts in paths:
        split, inside = split_of(parts[0]), parts[1:] if has_splits else parts
        if split is None or not inside:
            left_out.append(photo)
            continue
        if len(inside) < 2 and split != "test":
            raise UserError(f"{photo} is in no class folder: expected one folder for each class")
        files.setdefault(split, []).append(photo)
        labels.setdefault(split, []).append(inside[0] if len(inside) > 1 else None)
    if not files:
        raise UserError(f"{root} holds no images in class folders, and no parquet files")
    account_for_left_out(left_out, files["train"])
    return {split: _Files(files[split]) for split in files}, labels


def _refuse_misplaced_splits(root: Path, nested_folders: set[tuple[str, ...]]) -> None:
    """Or `red/test/` would be trained on, and `val/red/` beside `images/red/` be a class."""
    for parts in sorted(nested_folders):
        if any(SPLIT_OF_WORD.get(part.lower(), "train") != "train" for part in parts):
            raise UserError(
                f"{root.joinpath(*parts)} looks like part of a split, but {root} has no training "
                "folder: expected train/CLASS, val/CLASS and test/CLASS"
            )
