"""What the report says: the answer for each comparison, its caveats, and the runs left out."""

import statistics
from collections import Counter
from collections.abc import Iterator

import pandas as pd

from coinbet.reports import metrics
from coinbet.reports.analysis import Comparison, Series, Setting, comparisons, decades
from coinbet.reports.document import Document, Section, Table
from coinbet.reports.panels import panels
from coinbet.reports.tables import RESULTS, Tables

MARGIN = 0.05


def describe(tables: Tables, metric: str = "val_loss", margin: float = MARGIN) -> Document:
    metric = metrics.resolve(metric, tables.metrics)
    sections = [_section(comparison, metric, margin) for comparison in comparisons(tables)]
    if not tables.runs["counted"].all():
        sections.append(_left_out(tables.runs[~tables.runs["counted"]]))
    statuses = Counter(tables.runs["status"]).most_common()
    tally = ", ".join(f"{count} {status}" for status, count in statuses)
    summary = f"{_count(len(tables.runs), 'run')}: {tally}."
    return Document("Optimizer comparison", summary, sections, ("runs.csv", "curves.csv"))


def _section(comparison: Comparison, metric: str, margin: float) -> Section:
    warnings = list(_warnings(comparison))
    if metric != "val_loss" and not comparison.has(metric):
        warnings.append(f"These runs have no {metric}, so their validation loss is shown.")
        metric = "val_loss"
    return Section(
        comparison.title,
        _headline(comparison),
        [_answer(comparison, metric, margin)],
        warnings,
        panels(comparison, metric, margin),
        [_every_setting(comparison, metric)],
    )


def _headline(comparison: Comparison) -> str:
    sentences = []
    for words, entries in (
        ("untuned", [(series, series.untuned) for series in comparison.series]),
        ("at any setting", [(series, series.best) for series in comparison.series]),
    ):
        losses = [(s.loss, series.name) for series, s in entries if s and not s.diverged]
        if losses:
            loss, name = min(losses)
            sentences.append(f"Lowest validation loss {words}: {name} ({_digits(loss, 4)}).")
    return " ".join(sentences) or "Every setting has a seed that diverged."


def _answer(comparison: Comparison, metric: str, margin: float) -> Table:
    limit = comparison.limit(margin)
    on_test = metric.replace("val_", "test_", 1)
    columns = {
        "Optimizer": lambda series: series.name,
        "Untuned": lambda series: _score(series.untuned, metric) or "not run",
        "Best": lambda series: _score(series.best, metric) or "none",
        "Best, on test": lambda series: _score(series.best, on_test),
        "Best setting": _best_setting,
        "Runs spent": _runs_spent,
        f"Decades within {100 * margin:g}%": lambda series: _stretch(series, limit),
    }
    if on_test == metric or not comparison.has(on_test):
        del columns["Best, on test"]
    rows = [[cell(series) for cell in columns.values()] for series in comparison.series]

    caption = (
        "Mean ± standard deviation over n seeds. The best setting has the lowest mean validation "
        "loss and no diverged seed. "
    )
    if comparison.mark:
        caption += (
            f"Decades: the widest unbroken range of scale with a validation loss of at most "
            f"{limit:.4g}, which is {100 * margin:g}% above the best constant-rate Adam's "
            f"{comparison.mark.loss:.4g}; ≥ means that it reaches the edge of the grid. "
        )
    facts = {"Steps": "max_steps", "Weight decay": "weight_decay", "Clipping": "gradient_clip"}
    caption += " ".join(f"{name}: {_values(comparison.runs[key])}." for name, key in facts.items())
    return Table(f"Final {metrics.label(metric)}", list(columns), rows, caption)


def _score(setting: Setting | None, metric: str) -> str:
    if setting is None:
        return ""
    values = setting.values(metric)
    parts = [f"{setting.diverged} of {len(setting.runs)} diverged"] if setting.diverged else []
    if len(values):
        spread = f" ± {_digits(statistics.stdev(values), 2)}" if len(values) > 1 else ""
        parts.append(f"{_digits(values.mean(), 4)}{spread} (n={len(values)})")
    return "; ".join(parts)


def _best_setting(series: Series) -> str:
    if (best := series.best) is None:
        return ""
    name, knob = best.runs[["knob_name", "knob"]].iloc[0]
    if pd.isna(knob):
        return "default"
    edge = ", at the edge" if len(series.settings) > 1 and series.at_edge(best) else ""
    return f"{name} = {knob:.3g} (×{best.scale:.4g}){edge}"


def _runs_spent(series: Series) -> str:
    runs = sum(len(setting.runs) for setting in series.settings)
    return f"{runs} on {_count(len(series.settings), 'setting')}"


def _stretch(series: Series, limit: float | None) -> str:
    if limit is None:
        return "no mark"
    if not (stretch := series.longest_stretch(limit)):
        return "never within"
    low, high = stretch[0], stretch[-1]
    at_least = "≥ " if series.at_edge(low) or series.at_edge(high) else ""
    span = f"only ×{low.scale:.4g}" if low is high else f"×{low.scale:.4g} to ×{high.scale:.4g}"
    return f"{at_least}{round(decades(stretch), 1):g} ({span})"


def _warnings(comparison: Comparison) -> Iterator[str]:
    for series in comparison.series:
        best, name = series.best, series.name
        if best is None:
            yield f"{name} has no best setting: each has a seed that diverged."
        elif len(series.settings) > 1 and series.at_edge(best):
            yield f"{name} is best at the edge of its grid, so a better setting may lie beyond."
        if best and len(best.runs) < max(len(setting.runs) for setting in series.settings):
            yield f"{name} has fewer seeds at its best setting than at another, so it may be luck."
        skipped = pd.concat(setting.runs["skipped_steps"] for setting in series.settings).fillna(0)
        if skipped.any():
            yield (
                f"{name} skipped {_count(skipped.sum(), 'step')} with non-finite gradients, "
                f"in {_count((skipped > 0).sum(), 'run')}."
            )
    if comparison.mark is None:
        yield "No constant-rate Adam finished under these conditions, so there is no common mark."

    runs = comparison.runs
    if len(codes := _origins(runs["code"])) > 1:
        tally = ", ".join(f"{code[:8]} ({_count(n, 'run')})" for code, n in codes.items())
        yield f"These runs were made by different code: {tally}."
    if len(devices := _origins(runs["device"])) > 1:
        yield f"Times come from different devices: {', '.join(devices)}."
    for key in ("weight_decay", "gradient_clip"):
        if runs[key].nunique(dropna=False) > 1:
            yield f"These runs do not share one {key}: {_values(runs[key])}."


def _every_setting(comparison: Comparison, metric: str) -> Table:
    scores = [{s.scale: _score(s, metric) for s in series.settings} for series in comparison.series]
    rows = [
        [f"{scale:.4g}", *(score.get(scale, "") for score in scores)]
        for scale in sorted(set().union(*scores))
    ]
    header = ["Scale", *(series.name for series in comparison.series)]
    return Table(f"Final {metrics.label(metric)} at every setting", header, rows)


def _left_out(runs: pd.DataFrame) -> Section:
    rows = [
        [
            run.folder,
            run.experiment,
            run.optimizer,
            run.status,
            "" if pd.isna(run.max_steps) else f"{run.steps} of {run.max_steps}",
            "repeats a seed that is counted" if run.status in RESULTS else run.error,
        ]
        for run in runs.itertuples()
    ]
    header = ["Folder", "Experiment", "Optimizer", "Status", "Steps", "Note"]
    summary = "These are in runs.csv, and in none of the numbers or figures above."
    return Section("Runs not counted", summary, [Table(_count(len(runs), "run"), header, rows)])


def _origins(column: pd.Series) -> Counter[str]:
    return Counter(value for cell in column for value in cell.split("; ") if value)


def _values(column: pd.Series) -> str:
    return ", ".join("none" if pd.isna(value) else f"{value:,.10g}" for value in column.unique())


def _digits(value: float, count: int) -> str:
    """That many significant digits, trailing zeros included."""
    return f"{value:#.{count}g}".removesuffix(".")


def _count(number: int, noun: str) -> str:
    return f"{number:,} {noun}{'' if number == 1 else 's'}"
