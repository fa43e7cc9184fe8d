"""What the studies share."""

import math
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any, ClassVar, Protocol

import numpy as np
import pandas as pd

from coinbet.errors import UserError, require_count
from coinbet.online.checks import require_between
from coinbet.online.domains import Array
from coinbet.online.tables import Table
from coinbet.reports.document import Document, Line
from coinbet.reports.panels import COLORS, SPARE_COLORS

NAMES = {
    "pistol": "PiSTOL",
    "recursive": "Recursive",
    "cocob": "COCOB",
    "adagrad": "AdaGrad",
    "sgd": "SGD, rate / √t",
    "sgd_constant": "SGD, constant rate",
}
PALETTE = (*COLORS, *SPARE_COLORS)
COLOR = {name: PALETTE[i] for name, i in zip(NAMES, (0, 0, 1, 3, 4, 2), strict=True)}
MAX_RATES = 1000


@dataclass(frozen=True)
class Outcome:
    document: Document
    files: dict[str, pd.DataFrame]  # By file name. Every study has a results.csv.


class Study(Protocol):
    #: The table to take if the user names none; None if the study makes its own data.
    bundled: ClassVar[str | None]

    def run(self, tables: Sequence[Table], seed: int) -> Outcome: ...


def rate_grid(rates: Any) -> Array:
    """From `study.rates`: evenly spaced in the logarithm, with both ends."""
    if not isinstance(rates, dict):
        raise UserError("study.rates is a grid: set its keys least, most and per_decade")
    least = require_between("study.rates.least", rates["least"], 1e-100, 1e100)
    most = require_between("study.rates.most", rates["most"], least, 1e100)
    per_decade = require_count("study.rates.per_decade", rates["per_decade"])
    count = math.ceil(round(math.log10(most / least) * per_decade, 9)) + 1
    if count > MAX_RATES:
        raise UserError(f"study.rates asks for {count:,} rates, and the limit is {MAX_RATES:,}")
    return np.array([float(f"{rate:.4g}") for rate in np.geomspace(least, most, count)])


def mean_line(label: str, color: str, rows: pd.DataFrame, x: str, y: str, **style: Any) -> Line:
    """The mean over seeds at each x, in a band from the least to the most."""
    spread = rows.groupby(x)[y].agg(["mean", "min", "max"])
    band = (spread["min"].tolist(), spread["max"].tolist())
    return Line(label, color, spread.index.tolist(), spread["mean"].tolist(), band, **style)


def number(value: float) -> str:
    return f"{value:,.0f}" if 1000 <= abs(value) < 1e9 else f"{value:.4g}"


def two_digits(value: float) -> str:
    return number(float(f"{value:.2g}"))


def mean_and_deviation(values: pd.Series) -> str:
    if len(values) == 1:
        return number(values.mean())
    return f"{number(values.mean())} ± {two_digits(values.std())}"


def edge_warning(what: str, best: float, rates: Array) -> list[str]:
    if rates[0] < best < rates[-1]:
        return []
    return [f"{what}: the best rate, {best:g}, is at the edge of the grid. Widen study.rates."]
