"""The plots of one comparison."""

import math
from dataclasses import replace
from itertools import cycle

import numpy as np

from coinbet.reports import metrics
from coinbet.reports.analysis import NAMES, Comparison, Series, Setting, expected_best, mean_curve
from coinbet.reports.document import Axis, Line, Panel, Reference, Source

# Okabe and Ito's colours for colour-blind readers, then Paul Tol's. Markers survive grey print.
COLORS = ("#D55E00", "#CC79A7", "#E69F00", "#0072B2", "#009E73", "#56B4E9", "#555555", "#882255")
SPARE_COLORS = ("#332288", "#999933", "#AA4499", "#44AA99", "#000000", "#CC6677", "#117733")
MARKERS = "oDPsvpXh"
FEW_POINTS = 10  # Up to here a curve shows them, since the lines between are guesses.


def panels(comparison: Comparison, metric: str, margin: float) -> list[Panel]:
    styles = _styles(comparison.series)
    by_step, by_time = _learning_curves(comparison, styles, metrics.logged_counterpart(metric))
    found = [
        _robustness(comparison, styles, metric, margin),
        _tuning(comparison, styles, metric),
        by_step,
        by_time,
        _wealth(comparison, styles),
    ]
    return [panel for panel in found if panel.lines]


def _styles(all_series: list[Series]) -> dict[Series, Line]:
    """An empty line for each series. Our own and torch's optimizers always look the same."""
    reserved = dict(zip(NAMES, zip(COLORS, MARKERS, strict=True), strict=False))
    spare = zip(cycle(SPARE_COLORS), cycle(reversed(MARKERS)))
    styles = {}
    for series in all_series:
        color, marker = (
            reserved.pop(series.optimizer) if series.optimizer in reserved else next(spare)
        )
        styles[series] = Line(series.name, color, x=(), y=(), marker=marker)
    return styles


def _robustness(
    comparison: Comparison, styles: dict[Series, Line], metric: str, margin: float
) -> Panel:
    lines = []
    for series, style in styles.items():
        settings = [setting for setting in series.settings if setting.scale > 0]
        spreads = np.array([_spread(setting.values(metric)) for setting in settings])
        mean, low, high = spreads.reshape(-1, 3).T.tolist()
        lines.append(
            replace(
                style,
                x=[setting.scale for setting in settings],
                y=mean,
                band=(low, high),
                diverged=[setting.scale for setting in settings if setting.diverged],
                run_ids=[run for s in settings for run in s.runs["id"][s.finished]],
            )
        )
    caption = (
        f"Final {metrics.label(metric)} against each optimizer's knob, as a multiple of its "
        "default: the mean and range of the seeds that finished."
    )
    reference = _mark(comparison, metric)
    if reference and metric == "val_loss":
        label = f"{reference.label}, +{100 * margin:g}%"
        reference = Reference(label, reference.value, comparison.limit(margin))
    y, ceiling = _y_axis(comparison, metric, lines)
    x = Axis("scale (knob / its default)", "scale", log=True)
    source: Source = "computed" if metric == "lowest_val_loss" else "final"
    return Panel("robustness", "Robustness", caption, x, y, lines, source, reference, ceiling)


def _tuning(comparison: Comparison, styles: dict[Series, Line], metric: str) -> Panel:
    wasted = comparison.wasted(metric)
    lines = [
        replace(style, x=range(1, len(grid) + 1), y=expected_best(grid, metric, wasted).tolist())
        for series, style in styles.items()
        if len(grid := series.coarse_grid) > 1 and math.isfinite(wasted)
    ]
    caption = (
        "What to expect from trying that many different settings of the coarse grid at random, "
        "one seed each, and keeping the lowest validation loss. A diverged run uses up a try and "
        f"scores {wasted:.4g}, as does any worse one: the worst that an optimizer's smallest scale "
        "began or ended at."
    )
    y, _ = _y_axis(comparison, metric, lines)
    y = replace(y, label=f"expected {y.label}")
    x, mark = Axis("tuning runs"), _mark(comparison, metric)
    return Panel("tuning", "What tuning buys", caption, x, y, lines, "computed", mark)


def _learning_curves(
    comparison: Comparison, styles: dict[Series, Line], metric: str
) -> tuple[Panel, Panel]:
    by_step, by_time = _curves(comparison, styles, metric)
    y, ceiling = _y_axis(comparison, metric, by_step)
    caption = "The mean over seeds at each best setting, with their range, and untuned."
    step = Axis("step", "step")
    first = Panel("steps", "Learning curves", caption, step, y, by_step, "history", None, ceiling)
    return first, replace(
        first,
        name="time",
        title="Learning curves by time",
        caption="The same runs by wall time, which also depends on what else the machine did.",
        x=Axis("training time (s)", "seconds"),
        lines=by_time,
    )


def _wealth(comparison: Comparison, styles: dict[Series, Line]) -> Panel:
    lines = [line for line in _curves(comparison, styles, "wealth")[0] if line.y]
    caption = "What the coin-betting optimizers had to bet, in the same runs."
    y = Axis("wealth", "wealth", log=all(min(line.y) > 0 for line in lines))
    return Panel("wealth", "Wealth", caption, Axis("step", "step"), y, lines, "history")


def _curves(
    comparison: Comparison, styles: dict[Series, Line], metric: str
) -> tuple[list[Line], list[Line]]:
    """Each series at its best setting and untuned, by step and by time."""
    by_step: list[Line] = []
    by_time: list[Line] = []
    for series, style in styles.items():
        shown: dict[Setting | None, str] = {series.untuned: "untuned", series.best: ""}
        for setting, dashed in shown.items():
            if setting is None:
                continue
            curve = mean_curve(setting, comparison.curves, metric)
            diverged = setting.runs[~setting.finished]
            if curve.empty and diverged.empty:
                continue
            line = replace(
                style,
                y=curve["mean"].tolist(),
                band=None if dashed else (curve["min"].tolist(), curve["max"].tolist()),
                marker=style.marker if len(curve) <= FEW_POINTS else "",
                dashed=dashed,
                run_ids=setting.runs["id"].tolist(),
            )
            for lines, x, end in ((by_step, "step", "steps"), (by_time, "seconds", "seconds")):
                ends = diverged[end].dropna().tolist()
                lines.append(replace(line, x=curve[x].tolist(), diverged=ends))
    return by_step, by_time


def _mark(comparison: Comparison, metric: str) -> Reference | None:
    if comparison.mark is None or not len(values := comparison.mark.values(metric)):
        return None
    return Reference("best constant-rate Adam", values.mean())


def _y_axis(comparison: Comparison, metric: str, lines: list[Line]) -> tuple[Axis, float | None]:
    """The axis and its ceiling, which keeps one blown-up loss from flattening all the others."""
    axis = Axis(metrics.label(metric), metric)
    finite = [[y for y in line.y if math.isfinite(y)] for line in lines]
    values = np.concatenate([[], *finite])
    if not metrics.can_blow_up(metric) or not len(values) or values.min() <= 0:
        return axis, None
    lowest = (min(ys) for ys in finite if ys)  # No line may be wholly out of sight.
    ceiling = 1.5 * np.nanmax([comparison.wasted(metric), *lowest])
    log = min(values.max(), ceiling) > 4 * values.min()
    return replace(axis, log=bool(log)), ceiling if values.max() > ceiling else None


def _spread(values: np.ndarray) -> tuple[float, float, float]:
    return (values.mean(), values.min(), values.max()) if len(values) else (math.nan,) * 3
