"""Batches of cells -> a table of numbers, in little more memory than that table takes."""

import itertools
from collections import Counter
from collections.abc import Iterable, Iterator

import numpy as np
import pyarrow as pa

from coinbet.errors import UserError
from coinbet.online.domains import Array
from coinbet.online.tables.columns import Column, tidy
from coinbet.online.tables.table import DataOptions, Table, no_such_column


def encode(
    name: str, batches: Iterable[pa.RecordBatch], target_name: str, options: DataOptions
) -> Table:
    target, *columns = _read(iter(batches), target_name, options)
    rows, notes = _rows_to_keep(target, columns, options.missing)
    notes += [_text_note(column) for column in columns if column.categories]
    columns = [column for column in columns if len(column.categories) != 1]
    names = [name for column in columns for name in _feature_names(column)]
    # Column-major, so that each column takes up its memory just as its source gives it back.
    features = np.empty((np.count_nonzero(rows), len(names)), order="F")
    encoded = (values for _ in range(len(columns)) for values in _features(columns.pop(0), rows))
    for i, values in enumerate(encoded):
        features[:, i] = np.where(np.isnan(values), np.nanmean(values), values)
    classes = list(target.categories)
    return Table(name, features, target.values[rows], names, target.name, classes, notes)


def _read(batches: Iterator[pa.RecordBatch], target: str, options: DataOptions) -> list[Column]:
    """The target's column, then the features'."""
    if (first := next(batches, None)) is None:
        raise UserError("it has no rows")
    header = first.schema.names
    names = [name.strip() or f"column_{i + 1}" for i, name in enumerate(header)]
    ignored = {i for name in options.ignore for i in _find("data.ignore", name, names)}
    text = {i for name in options.categorical for i in _find("data.categorical", name, names)}
    aim, *others = _find("data.target", target, names)
    used = [aim, *(i for i in range(len(names)) if i != aim and i not in ignored)]
    for name, count in Counter(names[i] for i in used).items():
        if count > 1 or (others and name == names[aim]):
            raise UserError(f"more than one column is named {name!r}")
    # A separator at the end of each line makes a column with no name and nothing in it.
    unnamed = [i for i in used if not header[i].strip() and i not in text and i != aim]
    comma = options.decimal == "comma"
    columns = {i: Column(names[i], i in text, comma) for i in used if i not in unnamed}

    for batch in itertools.chain([first], batches):
        cells = {i: tidy(names[i], batch.column(i)) for i in used}
        for i in unnamed:
            if cells[i].null_count < len(batch):
                raise UserError(
                    f"column {i + 1} has no name, but holds {cells[i].drop_null()[0].as_py()!r}: "
                    f"mend that row, name the column, or set data.ignore={names[i]}"
                )
        filled = np.any([np.asarray(column.is_valid()) for column in cells.values()], axis=0)
        for i, column in columns.items():
            column.extend(cells[i].filter(filled))
    return list(columns.values())


def _find(key: str, wanted: str, names: list[str]) -> list[int]:
    """The columns of that name; failing that, of that name in another case."""
    exact = [i for i, name in enumerate(names) if name == wanted]
    alike = [i for i, name in enumerate(names) if name.casefold() == wanted.strip().casefold()]
    if found := exact or alike:
        return found
    raise no_such_column(key, wanted, names)


def _rows_to_keep(
    target: Column, columns: list[Column], missing: str
) -> tuple[np.ndarray, list[str]]:
    """A mask, and notes on what is missing."""
    rows, notes = np.ones(len(target.values), bool), []
    if not len(rows):
        raise UserError("it has no rows")
    if not columns:
        raise UserError(f"it has no column but the target, {target.name!r}")
    for column in (target, *columns):
        gaps = np.isnan(column.values)
        if not gaps.any():
            continue
        if gaps[rows].all():
            advice = "" if column is target else ": list it in data.ignore"
            raise UserError(f"column {column.name!r} has no value in any usable row{advice}")
        where = f"is empty or NA in {gaps.sum():,} of {len(gaps):,} rows"
        if missing == "refuse":
            raise UserError(
                f"column {column.name!r} {where}, first in data row {gaps.argmax() + 1}: "
                "set data.missing=drop to leave such rows out"
                + ("" if column is target else ", or data.missing=mean to fill them")
            )
        if missing == "drop" or column is target:  # A made-up target would be learned and scored.
            rows &= ~gaps
            notes.append(f"Column {column.name!r} {where}, which are left out.")
        else:
            notes.append(f"Column {column.name!r} {where}, which get its mean.")
    return rows, notes


def _text_note(column: Column) -> str:
    if len(column.categories) == 1:
        return f"Column {column.name!r} has the same label in every row, and is left out."
    return f"Column {column.name!r} has {len(column.categories)} labels, each now a 0/1 feature."


def _feature_names(column: Column) -> list[str]:
    return [f"{column.name}={word}" for word in sorted(column.categories)] or [column.name]


def _features(column: Column, rows: np.ndarray) -> Iterator[Array]:
    """The column itself, or an indicator for each category. A missing cell is NaN in all."""
    values = column.values[rows]
    if not column.categories:
        yield values
    for _, index in sorted(column.categories.items()):
        yield np.where(np.isnan(values), np.nan, values == index)
