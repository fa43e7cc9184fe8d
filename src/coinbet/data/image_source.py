"""Labelled, still encoded images: from class folders, parquet files or the hub."""

import itertools
import os
from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import cache
from pathlib import Path
from typing import Any, Protocol, TypeVar

import numpy as np
from numpy.typing import NDArray

from coinbet.data.cache import digest, digest_files
from coinbet.data.location import HubSet, datasets_library, file_errors, load_file, pick_column
from coinbet.data.splits import (
    SPLITS,
    account_for_left_out,
    extension,
    files_by_split,
    held_out,
    split_named_by,
    visible_files,
)
from coinbet.errors import UserError
from coinbet.paths import cache_root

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

    def subset(self, keep: NDArray[np.bool_]) -> "Images":
        return replace(self, rows=self.rows[keep], labels=self.labels[keep])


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
        self.photos: list[Path] = []
        self.tables: dict[str, list[Path]] = {}
        content: object = repr(location)
        if isinstance(location, Path):
            files = list(visible_files(location)) if location.is_dir() else [location]
            if location.is_file() or any(extension(file) == ".parquet" for file in files):
                self.tables = files_by_split(location, [".parquet"])
                content = {split: digest_files(files) for split, files in self.tables.items()}
            else:
                self.photos = [file for file in files if extension(file) in _IMAGE_EXTENSIONS]
                content = digest([_stamp(file) for file in self.photos])
        self.identity = [content, self.columns, max_holdout]

    def open(self) -> tuple[list[str], dict[str, Images]]:
        """The class names, and the splits that have labels."""
        if isinstance(self.location, Path) and not self.tables:
            stores, labels, names = _class_folders(self.location, self.photos)
        else:
            stores, labels, names = self._open_tables()
        names, numbers = _number_classes(labels, names, self.location)
        splits = {
            split: Images(stores[split], np.arange(len(numbers[split])), numbers[split])
            for split in SPLITS
            if split in numbers
        }
        if "validation" not in splits:
            train = splits["train"]
            held = np.isin(train.rows, held_out(len(train), self.max_holdout))
            splits |= {"train": train.subset(~held), "validation": train.subset(held)}
        return names, splits

    def _open_tables(self) -> tuple[dict[str, Store], dict[str, list[Any]], list[str] | None]:
        datasets = datasets_library()
        if isinstance(self.location, HubSet):
            tables = self.location.load()
        else:
            # `datasets` knows a file by its path and date; our folder knows it by its content.
            folder = str(cache_root() / "tables" / digest(self.identity[0]))
            tables = {split: _read_tables(files, folder) for split, files in self.tables.items()}
        stores: dict[str, Store] = {}
        labels, names = {}, {}
        for split, table in tables.items():
            source, found = f"{self.location} ({split})", table.column_names
            image = pick_column(
                "data.image_column", self.columns[0], ["image", "img"], found, source
            )
            label = pick_column("data.label_column", self.columns[1], ["label"], found, source)
            with file_errors(f"column {image!r} of {source}"):
                encoded = table.select_columns(image).cast_column(
                    image, datasets.Image(decode=False)
                )
            stores[split] = _Column(encoded, image, source)
            labels[split] = table.with_format("arrow")[:][label].to_pylist()
            names[split] = getattr(table.features[label], "names", None)
        for split, own in names.items():  # splits may number their classes differently
            if own:
                labels[split] = [n if n is None or n < 0 else own[n] for n in labels[split]]
            elif names["train"]:
                known = dict(enumerate(names["train"]))
                labels[split] = [known.get(label, label) for label in labels[split]]
        return stores, labels, names["train"]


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
        return image["bytes"] or Path(image["path"]).read_bytes()

    def name(self, row: int) -> str:
        return f"row {row} of {self.source}"


def _stamp(file: Path) -> tuple[str, int, int, int]:
    """Stands in for a photo's content, which is too much to read at every start."""
    status = file.stat()
    return str(file), status.st_size, status.st_mtime_ns, status.st_ctime_ns


def _read_tables(files: list[Path], cache_folder: str) -> Any:
    tables = []
    for file in files:
        with file_errors(file):
            tables.append(load_file("parquet", file, cache_dir=cache_folder))
    with file_errors(files[0].parent):
        return datasets_library().concatenate_datasets(tables)


def _class_folders(
    root: Path, photos: list[Path]
) -> tuple[dict[str, Store], dict[str, list[Any]], None]:
    """`root/split/class/...` where there is a training folder, else `root/class/...`."""
    paths = [(photo, photo.parts[len(root.parts) :]) for photo in photos]
    # A folder called "train" with photos directly in it is a class, as in a set of vehicles.
    tops = {parts[0] for _, parts in paths if len(parts) > 2}
    has_splits = any(split_named_by(Path(top)) == "train" for top in tops)
    split_of = cache(lambda top: split_named_by(Path(top)) if has_splits else "train")
    files: dict[str, list[Path]] = {}
    labels: dict[str, list[Any]] = {}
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
    return {split: _Files(files[split]) for split in files}, labels, None


def _number_classes(
    labels: dict[str, list[Any]], declared: list[str] | None, source: object
) -> tuple[list[str], dict[str, NDArray[np.int64]]]:
    """Number all splits' labels by the training split's classes."""
    seen = set(labels["train"]) - {None}
    # Among labels counted from 0, -1 means unlabelled.
    classes: list[Any] = declared or sorted(seen - {-1} if 0 in seen else seen)
    if len(classes) < 2:
        raise UserError(f"{source} needs at least two classes, and has {classes}")
    number = {label: i for i, label in enumerate(classes)}
    numbers = {}
    for split, found in labels.items():
        strangers = set(found) - number.keys()
        # Competitions publish test images without labels: as -1, or in a folder such as "images".
        if split == "test" and len(set(found)) <= 1 and (strangers or not found):
            continue
        if strangers:
            shown = ", ".join(map(repr, itertools.islice(strangers, 3)))
            raise UserError(f"{source}: {split} has labels that are no training class: {shown}")
        numbers[split] = np.array([number[label] for label in found], np.int64)
    return [str(label) for label in classes], numbers
