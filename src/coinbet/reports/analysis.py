"""The numbers of a comparison: best settings, robustness, and what tuning buys."""

import math
from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property

import numpy as np
import pandas as pd

from coinbet.reports import metrics
from coinbet.reports.tables import Tables
from coinbet.reports.variants import part

NAMES = {
    "recursive": "Recursive",
    "cocob": "COCOB",
    "wager": "Wager",
    "adam": "Adam",
    "adagrad": "AdaGrad",
    "adamw": "AdamW",
    "sgd": "SGD",
    "muon": "Muon",
    "prodigy": "Prodigy",
    "schedule_free": "Schedule-Free",
    "mechanic": "Mechanic",
}


@dataclass(frozen=True, eq=False)
class Setting:
    """One method at one value of its knob. `runs` has one row a seed."""

    scale: float
    runs: pd.DataFrame

    @cached_property
    def finished(self) -> np.ndarray:
        """A mask of the seeds that did not diverge: only those have a validation loss."""
        return self.runs["val_loss"].notna().to_numpy()

    @property
    def diverged(self) -> int:
        return int((~self.finished).sum())

    def values(self, metric: str) -> np.ndarray:
        """The metric of each seed that finished."""
        values = self.runs[metric].to_numpy()[self.finished]
        return values[~np.isnan(values)]

    @cached_property
    def loss(self) -> float:
        """What settings are ranked by. One diverged seed rules a setting out."""
        return math.inf if self.diverged else float(self.values("val_loss").mean())


@dataclass(frozen=True, eq=False)
class Series:
    """One method under one set of conditions, over the values of its knob."""

    optimizer: str
    schedule: str
    variant: str
    settings: list[Setting]  # By rising scale.

    @property
    def name(self) -> str:
        schedule = "" if self.schedule == "constant" else self.schedule
        words = (NAMES.get(self.optimizer, self.optimizer), schedule, self.variant)
        return ", ".join(word for word in words if word)

    @property
    def untuned(self) -> Setting | None:
        return next((setting for setting in self.settings if setting.scale == 1), None)

    @property
    def best(self) -> Setting | None:
        # Of equally good settings, the one that needs the least tuning.
        finished = (setting for setting in self.settings if setting.loss < math.inf)
        return min(finished, key=lambda s: (s.loss, abs(math.log(s.scale or 1e-300))), default=None)

    def at_edge(self, setting: Setting) -> bool:
        return setting in (self.settings[0], self.settings[-1])

    def longest_stretch(self, limit: float) -> list[Setting]:
        """The widest stretch of neighbouring settings whose loss is at most `limit`."""
        stretches: list[list[Setting]] = [[]]
        for setting in self.settings:
            if not (setting.loss <= limit and setting.scale > 0):
                stretches.append([])
            elif stretches[-1] and decades([stretches[-1][-1], setting]) > 1.01:
                stretches.append([setting])  # A decade that nobody ran earns nothing.
            else:
                stretches[-1].append(setting)
        return max(filter(None, stretches), key=decades, default=[])

    @property
    def coarse_grid(self) -> list[Setting]:
        """The largest set of settings whole decades apart, or all where no two are.

        Finer steps get added near the best, which someone about to tune does not know yet.
        """
        by_offset = defaultdict(list)
        for setting in self.settings:
            if setting.scale > 0:
                by_offset[round(100 * math.log10(setting.scale)) % 100].append(setting)
        grid = max((by_offset[offset] for offset in sorted(by_offset)), key=len, default=[])
        return grid if len(grid) > 1 else self.settings


@dataclass(frozen=True, eq=False)
class Comparison:
    """The methods that ran on one experiment under the same conditions."""

    title: str
    series: list[Series]
    runs: pd.DataFrame
    curves: pd.DataFrame

    @cached_property
    def mark(self) -> Setting | None:
        """The best constant-rate Adam, which every series is held against."""
        adams = [s for s in self.series if (s.optimizer, s.schedule) == ("adam", "constant")]
        adams = [s for s in adams if not s.variant] or adams  # not one with averaging, say
        return min((s.best for s in adams if s.best), key=lambda s: s.loss, default=None)

    def limit(self, margin: float) -> float | None:
        """The highest validation loss that is within `margin` of the mark."""
        return None if self.mark is None else self.mark.loss + margin * abs(self.mark.loss)

    def has(self, metric: str) -> bool:
        return metric in self.runs and bool(self.runs[metric].notna().any())

    def wasted(self, metric: str) -> float:
        """What a wasted run scores: the worst that any series' gentlest setting began or ended at.

        On a wide grid that is the untrained model. The worst of all runs would not do, since one
        loss that blows up to 1e6 and stays finite would drown every average and flatten every plot.
        """
        gentlest = [next((s for s in x.settings if s.finished.any()), None) for x in self.series]
        ids = [run for s in gentlest if s for run in s.runs["id"][s.finished]]
        logged = self.curves[self.curves["id"].isin(ids)]
        logged = logged.reindex(columns=["id", metrics.logged_counterpart(metric)])
        first = logged.groupby("id").first().iloc[:, 0]
        values = pd.concat([first, self.runs.loc[self.runs["id"].isin(ids), metric]])
        return values.min() if metrics.higher_is_better(metric) else values.max()


def comparisons(tables: Tables) -> list[Comparison]:
    counted = tables.runs[tables.runs["counted"]]
    conditions = counted["variant"].map(lambda variant: part(variant, method=False))
    found = []
    for (experiment, shared), runs in counted.groupby([counted["experiment"], conditions]):
        series = [
            Series(optimizer, schedule, part(variant, method=True), settings_of(own))
            for (optimizer, schedule, variant), own in runs.groupby(
                ["optimizer", "schedule", "variant"]
            )
        ]
        series.sort(key=lambda s: [*NAMES, s.optimizer].index(s.optimizer))
        curves = tables.curves[tables.curves["id"].isin(runs["id"])]
        title = f"{experiment}, {shared}" if shared else experiment
        found.append(Comparison(title, series, runs, curves))
    return found


def decades(stretch: Sequence[Setting]) -> float:
    return math.log10(stretch[-1].scale / stretch[0].scale)


def expected_best(grid: Sequence[Setting], metric: str, wasted: float) -> np.ndarray:
    """The expected metric of the run that tuning picks, for budgets of 1 to len(grid) runs.

    Tuning draws k different settings at random, runs each with one of its seeds, and keeps the
    lowest validation loss. A diverged run uses up a draw. It scores `wasted`, as does any worse.

    The result is exact. If q[i] is the share of setting i's seeds that rank r or worse, the
    winner ranks r or worse with probability e_k(q) / C(n, k), where e_k, the sum of all
    products of k different q[i], is a coefficient of the polynomial with roots -q.
    """
    owners = np.concatenate([np.full(len(setting.runs), i) for i, setting in enumerate(grid)])
    losses = np.concatenate([setting.runs["val_loss"] for setting in grid])
    scores = np.concatenate([setting.runs[metric] for setting in grid])
    better = np.fmax if metrics.higher_is_better(metric) else np.fmin
    scores = better(np.where(np.isnan(losses), wasted, scores), wasted)
    order = np.argsort(losses, kind="stable")  # NaN, so diverged, comes last.

    n, seeds = len(grid), np.bincount(owners)
    shares = [np.bincount(owners[order[r:]], minlength=n) / seeds for r in range(len(order) + 1)]
    draws = np.array([math.comb(n, k) for k in range(1, n + 1)], dtype=float)
    no_better = np.array([np.poly(-q)[1:] for q in shares]) / draws
    return scores[order] @ -np.diff(no_better, axis=0)


def mean_curve(setting: Setting, curves: pd.DataFrame, metric: str) -> pd.DataFrame:
    """By step: the mean seconds, and the metric's mean, min and max over seeds."""
    rows = curves[curves["id"].isin(setting.runs["id"])]
    rows = rows.reindex(columns=["step", "seconds", metric]).dropna(subset=metric)
    by_step = rows.groupby("step")
    curve = by_step[metric].agg(["mean", "min", "max", "size"])
    curve["seconds"] = by_step["seconds"].mean()
    # Stop where the first seed does: the survivors' mean would flatter the setting.
    return curve[curve["size"] == len(setting.runs)].reset_index()


def settings_of(runs: pd.DataFrame) -> list[Setting]:
    # An optimizer without a knob has one setting, its default.
    return [Setting(scale, seeds) for scale, seeds in runs.groupby(runs["scale"].fillna(1.0))]
