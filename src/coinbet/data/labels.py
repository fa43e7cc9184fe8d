"""Class labels, read from tables and numbered alike in all splits."""

import itertools
import math
from typing import Any

import numpy as np
from numpy.typing import NDArray

from coinbet.data.location import pick_column
from coinbet.data.splits import SPLITS, held_out
from coinbet.errors import UserError

Labels = dict[str, list[Any]]
"""By split: names, numbers, or None where an example has no label."""


def read_labels(
    tables: dict[str, Any], wanted: str | None, location: object
) -> tuple[Labels, list[str] | None]:
    """The labels of `datasets` tables, and the class names if the training table declares any."""
    labels, names, name = {}, {}, str(wanted or "label").lower()
    for split, table in tables.items():
        source = f"{location} ({split})"
        if split == "test" and name not in map(str.lower, table.column_names):
            continue
        column = pick_column("data.label_column", wanted, ["label"], table.column_names, source)
        cells = table.with_format("arrow")[:][column].to_pylist()
        labels[split] = [_label(cell, f"column {column!r} of {source}") for cell in cells]
        names[split] = getattr(table.features[column], "names", None)
    for split, own in names.items():  # splits may number their classes differently
        if own:
            labels[split] = [n if n is None or n < 0 else own[n] for n in labels[split]]
        elif names["train"]:
            known = dict(enumerate(names["train"]))
            labels[split] = [known.get(label, label) for label in labels[split]]
    return labels, names["train"]


def _label(cell: object, source: str) -> Any:
    if isinstance(cell, list | dict):
        raise UserError(f"{source} holds {cell!r:.40}: expected one class for each row")
    return None if cell == "" or (isinstance(cell, float) and math.isnan(cell)) else cell


def number_classes(
    labels: Labels, declared: list[str] | None, source: object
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
        # Competitions publish test sets without labels: as -1, or in a folder such as "images".
        if split == "test" and len(set(found)) <= 1 and (strangers or not found):
            continue
        if None in strangers:
            raise UserError(f"{source}: row {found.index(None)} of {split} has no label")
        if strangers:
            shown = ", ".join(map(repr, itertools.islice(strangers, 3)))
            raise UserError(f"{source}: {split} has labels that are no training class: {shown}")
        numbers[split] = np.array([number[label] for label in found], np.int64)
    return [str(label) for label in classes], numbers


def rows_by_split(
    numbers: dict[str, NDArray[np.int64]], max_holdout: int
) -> dict[str, tuple[str, NDArray[np.int64]]]:
    """Each split as the split that its rows are in, and their numbers there."""
    splits = {name: (name, np.arange(len(numbers[name]))) for name in SPLITS if name in numbers}
    if "validation" not in splits:
        _, rows = splits["train"]
        held = held_out(len(rows), max_holdout)
        splits |= {"train": ("train", np.delete(rows, held)), "validation": ("train", held)}
    return splits
