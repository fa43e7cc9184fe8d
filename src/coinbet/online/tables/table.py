"""A table of numbers, and the options that say how to get one."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np

from coinbet.errors import UserError, require_count
from coinbet.online.checks import as_list, require_choice
from coinbet.online.domains import Array


@dataclass
class DataOptions:
    """The keys under `data`, which `conf/data/local.yaml` explains."""

    path: Any = None
    openml: Any = None
    target: Any = None
    ignore: Any = None
    categorical: Any = None
    missing: str = "refuse"
    decimal: str = "point"

    def __post_init__(self) -> None:
        self.path = [str(path) for path in as_list(self.path)]
        self.openml = [require_count("data.openml", number) for number in as_list(self.openml)]
        self.target = None if self.target is None else str(self.target)
        self.ignore = [str(name) for name in as_list(self.ignore)]
        self.categorical = [str(name) for name in as_list(self.categorical)]
        require_choice("data.missing", self.missing, ["refuse", "drop", "mean"])
        require_choice("data.decimal", self.decimal, ["point", "comma"])


@dataclass(frozen=True)
class Table:
    name: str
    features: Array  # One row an example.
    targets: Array
    feature_names: Sequence[str]
    target_name: str
    classes: Sequence[str] = ()  # If the target is text, `targets` are indices into this.
    notes: Sequence[str] = ()  # What reading it changed or left out.

    def design(self, rows: Any, standardised: bool) -> Array:
        """A copy of those rows, with a 1 at the end of each for the bias."""
        features = self.features[rows]
        if standardised:
            mean, deviation = self._moments
            features = (features - mean) / deviation
        return np.column_stack([features, np.ones(len(features))])

    @cached_property
    def _moments(self) -> tuple[Array, Array]:
        # Column by column, since `std` copies what it is given.
        deviations = [column.std() if np.ptp(column) else np.inf for column in self.features.T]
        return self.features.mean(axis=0), np.array(deviations)


def no_such_column(key: str, name: str, columns: Iterable[str]) -> UserError:
    names = [repr(column) for column in columns]
    listed = ", ".join(names[:30]) + (", ..." if len(names) > 30 else "")
    return UserError(f"there is no column {name!r} ({key}). The columns are {listed:.1000}.")
