"""A report as plain data, which `page` renders as HTML and `wandb_report` for W&B.

Every string is plain text. Escaping it is the renderer's job.
"""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Literal

# Where a panel's points come from: the runs' logged steps, their ends, or a calculation.
Source = Literal["history", "final", "computed"]


@dataclass(frozen=True)
class Axis:
    label: str
    key: str = ""  # What the runs call it.
    log: bool = False


@dataclass(frozen=True)
class Line:
    label: str
    color: str
    x: Sequence[float]
    y: Sequence[float]
    band: tuple[Sequence[float], Sequence[float]] | None = None
    marker: str = ""
    dashed: str = ""  # What the dashes mean. Empty for a solid line.
    diverged: Sequence[float] = ()  # The values of x at which runs diverged.
    run_ids: Sequence[str] = ()  # The runs behind the points.


@dataclass(frozen=True)
class Reference:
    """A level to hold the lines against, shaded up to `limit`."""

    label: str
    value: float
    limit: float | None = None


@dataclass(frozen=True)
class Panel:
    name: str  # Ends the names of its files.
    title: str
    caption: str
    x: Axis
    y: Axis
    lines: Sequence[Line]
    source: Source = "computed"
    reference: Reference | None = None
    ceiling: float | None = None  # The y axis ends here, and higher points are marked.


@dataclass(frozen=True)
class Table:
    title: str
    header: Sequence[str]
    rows: Sequence[Sequence[str]]
    caption: str = ""


@dataclass(frozen=True)
class Section:
    """Shown in the order of its fields."""

    title: str
    summary: str = ""
    tables: Sequence[Table] = ()
    warnings: Sequence[str] = ()
    panels: Sequence[Panel] = ()
    details: Sequence[Table] = ()  # Folded away until asked for.


@dataclass(frozen=True)
class Document:
    title: str
    summary: str
    sections: Sequence[Section]
    downloads: Sequence[str] = ()  # Files beside the page.
