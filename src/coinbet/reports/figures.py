"""Draw a panel with matplotlib, at the width of a paper's text."""

import gc
import math
import textwrap
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

import matplotlib.style
from matplotlib import ticker
from matplotlib.artist import Artist
from matplotlib.axes import Axes
from matplotlib.axis import Axis
from matplotlib.figure import Figure
from matplotlib.layout_engine import ConstrainedLayoutEngine
from matplotlib.lines import Line2D
from matplotlib.transforms import offset_copy

from coinbet.reports.document import Line, Panel

STYLE = {
    "font.size": 9,
    "legend.fontsize": 8,
    "legend.frameon": False,
    "axes.spines.top": False,
    "axes.spines.right": False,
    "axes.grid": True,
    "axes.axisbelow": True,
    "grid.color": "0.92",
    "lines.linewidth": 1.4,
    "lines.markersize": 4,
    "pdf.fonttype": 42,  # Publishers refuse the default, Type 3.
    "text.parse_math": False,  # A $ in a name is a dollar sign.
}
WIDTH, PLOT_HEIGHT, LEGEND_ROW, MARK_ROW = 5.5, 3.1, 0.17, 0.1  # inches
LEGEND_CHARACTERS = 84  # What fits across the figure.
GREY = "0.3"
DASHES = (0, (4, 2))
SUPERSCRIPT = str.maketrans("-0123456789", "⁻⁰¹²³⁴⁵⁶⁷⁸⁹")


def save(panel: Panel, stem: Path) -> None:
    """Write `stem`.png and `stem`.pdf."""
    # From the defaults, so that nobody's matplotlibrc changes the figures.
    with matplotlib.style.context(["default", STYLE]), _rare_garbage_collection():
        figure = draw(panel)
        figure.savefig(f"{stem}.png", dpi=220, metadata={"Software": None})
        # Without a date, the same tables give the same bytes.
        figure.savefig(f"{stem}.pdf", metadata={"CreationDate": None})


@contextmanager
def _rare_garbage_collection() -> Iterator[None]:
    """Embedding a font makes so many objects that collecting them takes 30% of a figure's time."""
    before = gc.get_threshold()
    gc.set_threshold(100_000)
    try:
        yield
    finally:
        gc.set_threshold(*before)


def draw(panel: Panel) -> Figure:
    figure = Figure((WIDTH, PLOT_HEIGHT))  # It grows for what goes above and below the plot.
    axes = figure.add_subplot(xlabel=panel.x.label, ylabel=panel.y.label)
    axes.set(xscale="log" if panel.x.log else "linear", yscale="log" if panel.y.log else "linear")
    axes.set_autoscaley_on(not panel.ceiling)  # A margin above a perplexity of 1e300 overflows.
    legend: dict[str, Artist] = {}
    for line in panel.lines:
        axes.plot(line.x, line.y, color=line.color, marker=line.marker, **_stroke(line))
        if line.band:
            axes.fill_between(line.x, *line.band, color=line.color, alpha=0.15, linewidth=0)
        legend.setdefault(line.label, Line2D([], [], color=line.color, marker=line.marker))
    for line in panel.lines:
        if line.dashed:
            legend[line.dashed] = Line2D([], [], color=GREY, **_stroke(line))
    if level := panel.reference:
        legend[level.label] = axes.axhline(level.value, color=GREY, linestyle=":", linewidth=1)
        if level.limit is not None:
            axes.axhspan(level.value, level.limit, color=GREY, alpha=0.15, linewidth=0)

    if top := panel.ceiling:
        low = axes.dataLim.y0
        axes.set_ylim(low / (top / low) ** 0.05 if panel.y.log else low - 0.05 * (top - low), top)
    legend |= _mark_missing_points(figure, axes, panel)
    if panel.source == "history" and not panel.x.log:
        axes.set_xlim(left=0)
    _format_ticks(axes, panel)
    _add_legend(figure, legend)
    # Laid out once here, where `layout="constrained"` would do it again for each file.
    ConstrainedLayoutEngine().execute(figure)
    return figure


def _stroke(line: Line) -> dict:
    return {"linestyle": DASHES, "linewidth": 1.1} if line.dashed else {}


def _mark_missing_points(figure: Figure, axes: Axes, panel: Panel) -> dict[str, Artist]:
    """Mark what has no place on the y axis above the plot, where each line gets its own row."""
    legend: dict[str, Artist] = {}
    row = 0
    for line in panel.lines:
        # A curve is seen to leave the plot, but a lone point would just be missing.
        top = panel.ceiling if panel.ceiling and line.marker else math.inf
        too_high = [x for x, y in zip(line.x, line.y, strict=True) if y > top]
        row += bool(too_high or line.diverged)
        place = offset_copy(axes.get_xaxis_transform(), figure, y=row * MARK_ROW)
        for label, marker, xs in (
            ("off the scale", "^", too_high),
            ("diverged", "x", line.diverged),
        ):
            if xs:
                style: dict = {"marker": marker, "ms": 5, "mfc": "none", "mew": 1.2, "ls": ""}
                axes.plot(xs, [1] * len(xs), c=line.color, transform=place, clip_on=False, **style)
                axes.update_datalim([(x, 1) for x in xs], updatey=False)
                legend[label] = Line2D([], [], color=GREY, **style)
    axes.autoscale(axis="x")
    figure.set_figheight(figure.get_figheight() + row * MARK_ROW)
    return legend


def _format_ticks(axes: Axes, panel: Panel) -> None:
    for axis, log in ((axes.xaxis, panel.x.log), (axes.yaxis, panel.y.log)):
        if log:
            _log_ticks(axis)
    if not panel.x.log and all(isinstance(x, int) for line in panel.lines for x in line.x):
        axes.xaxis.set_major_locator(ticker.MaxNLocator(9, integer=True, steps=[1, 2, 5, 10]))


def _log_ticks(axis: Axis) -> None:
    """Plain labels, since matplotlib's own need the math parser that STYLE turns off."""
    low, high = axis.get_view_interval()
    span = math.log10(high / low)
    if span < 0.7:
        axis.set_major_locator(ticker.AutoLocator())
    else:
        axis.set_major_locator(ticker.LogLocator(subs=(1, 2, 5) if span < 3 else (1,), numticks=12))
    axis.set_minor_locator(ticker.NullLocator())
    if span < 3 or (low > 1e-4 and high < 1e5):
        axis.set_major_formatter("{x:g}")
    else:
        axis.set_major_formatter(
            lambda x, _: "10" + str(round(math.log10(x))).translate(SUPERSCRIPT)
        )


def _add_legend(figure: Figure, entries: dict[str, Artist]) -> None:
    """Below the plot, in as many columns as the names allow."""
    labels = [textwrap.fill(label, LEGEND_CHARACTERS - 12) for label in entries]
    columns = max(1, min(4, LEGEND_CHARACTERS // (max(map(len, labels), default=0) + 6)))
    rows = math.ceil(sum(label.count("\n") + 1 for label in labels) / columns)
    figure.set_figheight(figure.get_figheight() + rows * LEGEND_ROW)
    figure.legend(list(entries.values()), labels, loc="outside lower center", ncols=columns)
