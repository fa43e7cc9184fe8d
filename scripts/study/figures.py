"""The results pages' figures, drawn by the report's code from chosen arms."""

from collections.abc import Iterator, Sequence
from dataclasses import replace

import pandas as pd

from coinbet.reports.analysis import comparisons
from coinbet.reports.document import Axis, Line, Panel
from coinbet.reports.panels import SPARE_COLORS, panels
from coinbet.reports.tables import Tables
from study import plan
from study.arms import Arm
from study.tutorial_tables import TITLES, of_length


def all_figures(tables: Tables) -> Iterator[tuple[str, Panel]]:
    for experiment in (*plan.SMALL, plan.FULL):
        arms = [plan.swept(experiment, name) for name in (*plan.CLASSIC, "adamw")]
        shown = ["steps"] if experiment == plan.FULL else ["robustness"]
        yield from _from_report(tables, arms, experiment, shown)
    for experiment in plan.SMALL:
        arms = [plan.swept(experiment, name) for name in ("adam", "adamw", "muon")]
        arms.append(plan.wager_over_wealth(experiment))
        yield from _from_report(tables, arms, f"{experiment}-wager", ["robustness"])
    for experiment in plan.KINGMA_AND_BA:
        arms = [plan.kingma_and_ba(experiment, name) for name in plan.CLASSIC]
        metric = "train_loss" if "convnet" in experiment else "val_loss"
        yield from _from_report(tables, arms, experiment, ["robustness"], metric)
    for experiment in plan.STRETCHED:
        yield f"{experiment}-length", by_length(tables.runs, experiment)


def _from_report(
    tables: Tables, arms: Sequence[Arm], name: str, shown: list[str], metric: str = "val_loss"
) -> Iterator[tuple[str, Panel]]:
    runs = pd.concat([arm.runs_in(tables.runs) for arm in arms])
    if runs["scale"].nunique() < 2:
        return
    for comparison in comparisons(replace(tables, runs=runs)):
        for panel in panels(comparison, metric, margin=0):
            if panel.name in shown:
                mark = panel.reference and replace(panel.reference, label="best constant-rate Adam")
                y = replace(panel.y, label=f"{panel.y.label}, {arms[0].experiment}")
                yield f"{name}-{panel.name}", replace(panel, y=y, reference=mark)


def by_length(runs: pd.DataFrame, experiment: str) -> Panel:
    lines = []
    for factor, color in zip(plan.LENGTHS, SPARE_COLORS, strict=False):
        recursive, adam = of_length(runs, experiment, factor)
        kept = [s for s in recursive.settings if s.scale <= 10 and not s.diverged]
        if len(kept) < 2:
            continue
        x, y = [s.scale for s in kept], [s.loss for s in kept]
        lines.append(Line(f"Recursive, {factor}× the steps", color, x, y, marker="o"))
        if adam:
            level = [adam.loss] * 2
            lines.append(replace(lines[-1], x=[1e-5, 10], y=level, marker="", dashed="Adam"))
    axes = Axis("initial wealth", log=True), Axis(f"validation loss, {TITLES[experiment]}")
    return Panel("length", "Wealth and the length of the run", "", *axes, lines)
