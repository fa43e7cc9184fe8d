"""The page of the regression study, from its results.csv."""

from collections.abc import Sequence

import numpy as np
import pandas as pd

from coinbet.online import tables
from coinbet.online.domains import Array
from coinbet.online.studies.base import (
    COLOR,
    NAMES,
    edge_warning,
    mean_and_deviation,
    mean_line,
    number,
    two_digits,
)
from coinbet.reports.document import Axis, Document, Line, Panel, Reference, Section, Table

RATE = Axis("learning rate", log=True)
CEILING = 3  # Times the best loss. Above it a rate is useless, and would flatten the rest.
TINY = 1e-300  # Keeps ratios defined where a target is always 0.


def describe(results: pd.DataFrame, data: Sequence[tables.Table], rates: Array) -> Document:
    results = results.assign(loss=results["loss"].fillna(np.inf).clip(TINY, 1 / TINY))
    sections = [
        _summary(str(features), rows, rates)
        for features, rows in results.groupby("features", sort=False)
    ]
    headline = " ".join(section.summary for section in sections)
    sections += [_one_table(table, results[results["dataset"] == table.name]) for table in data]
    return Document("PiSTOL against tuned AdaGrad and SGD", headline, sections, ["results.csv"])


def _summary(features: str, rows: pd.DataFrame, rates: Array) -> Section:
    means = _means(rows)
    baselines = list(means)
    body, warnings, wins = [], [], 0
    for dataset, own in rows.groupby("dataset", sort=False):
        untuned = own.loc[own["learner"] == "pistol", "loss"]
        cells = [str(dataset), mean_and_deviation(untuned)]
        for learner in baselines:
            rate = float(means[learner][dataset].idxmin())
            best = own.loc[(own["learner"] == learner) & (own["rate"] == rate), "loss"]
            cells += [mean_and_deviation(best), two_digits(rate)]
            warnings += edge_warning(f"{NAMES[learner]} on {dataset}", rate, rates)
        ratio = untuned.mean() / min(means[learner][dataset].min() for learner in baselines)
        wins += ratio < 1
        body.append([*cells, f"{ratio:.3f}"])

    header = ["table", "PiSTOL", *(cell for name in baselines for cell in (NAMES[name], "at rate"))]
    caption = (
        "Mean absolute error of predictions made before learning from the row, with the standard "
        f"deviation over {rows['seed'].nunique()} order(s) of the rows. Each baseline has its best "
        f"of {len(rates)} rates, chosen in hindsight."
    )
    losses = Table("Progressive loss", [*header, "PiSTOL / best"], body, caption)
    summary = (
        f"On {features} features, untuned PiSTOL beats every tuned baseline on {wins} of "
        f"{len(body)} table{'s' * (len(body) > 1)}."
    )
    title = f"{features.capitalize()} features"
    if len(body) == 1:
        return Section(title, summary, [losses], warnings)
    table, panel = _one_rate_for_all(means)
    return Section(title, summary, [losses, table], warnings, [panel])


def _means(rows: pd.DataFrame) -> dict[str, pd.DataFrame]:
    """For each baseline, its loss by rate (down) and table (across)."""
    return {
        str(learner): own.pivot_table("loss", "rate", "dataset")
        for learner, own in rows[rows["learner"] != "pistol"].groupby("learner", sort=False)
    }


def _one_rate_for_all(means: dict[str, pd.DataFrame]) -> tuple[Table, Panel]:
    body, lines = [], []
    for learner, losses in means.items():
        ratios = losses / losses.min()
        worst, best_rates = ratios.max(axis=1), losses.idxmin()
        rate = float(worst.idxmin())
        body.append(
            [
                NAMES[learner],
                f"{two_digits(best_rates.min())} to {two_digits(best_rates.max())}",
                two_digits(rate),
                f"{worst[rate]:.3g}× on {ratios.loc[rate].idxmax()}",
            ]
        )
        lines.append(Line(NAMES[learner], COLOR[learner], worst.index.tolist(), worst.tolist()))
    header = ["baseline", "best rates", "best single rate", "its worst loss / that table's best"]
    caption = "At each rate, the loss as a multiple of the baseline's best, on its worst table."
    ceiling = CEILING * max(min(line.y) for line in lines)
    y = Axis("worst loss / tuned loss")
    title = "One rate for all tables"
    return Table(title, header, body), Panel("all", title, caption, RATE, y, lines, ceiling=ceiling)


def _one_table(table: tables.Table, rows: pd.DataFrame) -> Section:
    panels = []
    for features, own in rows.groupby("features", sort=False):
        untuned = own.loc[own["learner"] == "pistol", "loss"].mean()
        lines = [
            mean_line(NAMES[name], COLOR[name], own[own["learner"] == name], "rate", "loss")
            for name in _means(own)
        ]
        panels.append(
            Panel(
                str(features),
                f"{str(features).capitalize()} features",
                "The mean and range over the orders of the rows.",
                RATE,
                Axis("progressive absolute loss"),
                lines,
                reference=Reference(f"PiSTOL, untuned: {number(untuned)}", untuned),
                ceiling=CEILING * max(untuned, *(min(line.y) for line in lines)),
            )
        )
    summary = (
        f"{len(table.targets):,} rows; {len(table.feature_names):,} features and a bias predict "
        f"{table.target_name!r}."
    )
    columns = Table("Features", ["name"], [[name] for name in table.feature_names])
    return Section(f"Table {table.name}", summary, (), table.notes, panels, [columns])
