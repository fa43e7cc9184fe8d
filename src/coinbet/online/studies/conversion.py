"""The six online-to-batch rules, on hinge-loss descent with some of the labels flipped."""

import itertools
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from typing import Any, ClassVar

import numpy as np
import pandas as pd

from coinbet.errors import UserError, require_count, require_positive, require_switch
from coinbet.online import tables, to_batch
from coinbet.online.checks import require_between, require_items
from coinbet.online.domains import Array, Space
from coinbet.online.learners import GradientDescent
from coinbet.online.losses import Hinge
from coinbet.online.studies.base import PALETTE, Outcome, mean_line
from coinbet.progress import progress_bar
from coinbet.reports.document import Axis, Document, Panel, Section, Table
from coinbet.reports.panels import MARKERS

LEAST_ROWS = 10
TEST_SHARE, VALIDATION_SHARE = 0.2, 0.1


@dataclass
class Conversion:
    noise: Any
    rate: float
    decay: bool
    seeds: int

    bundled: ClassVar[str | None] = "digits"

    def __post_init__(self) -> None:
        self.noise = sorted(require_items("study.noise", self.noise, require_between, 0, 0.5))
        require_positive("study.rate", self.rate)
        require_switch("study.decay", self.decay)
        require_count("study.seeds", self.seeds)

    def run(self, tables: Sequence[tables.Table], seed: int) -> Outcome:
        tasks = [(table, two_classes(table)) for table in tables]
        trials = list(itertools.product(tasks, self.noise, range(seed, seed + self.seeds)))
        results = pd.DataFrame(
            row
            for (table, (labels, _)), noise, one_seed in progress_bar(trials, unit="run")
            for row in self._trial(table, labels, noise, one_seed)
        )
        sections = [
            _section(table, question, results[results["dataset"] == table.name])
            for table, (_, question) in tasks
        ]
        means = results.groupby("learner")["loss"].mean().sort_values()
        ranking = ", ".join(f"{rule} {100 * error:.1f}%" for rule, error in means.items())
        summary = f"Test error over all tables and levels of noise: {ranking}."
        document = Document("Online to batch", summary, sections, ["results.csv"])
        return Outcome(document, {"results.csv": results})

    def _trial(
        self, table: tables.Table, labels: Array, noise: float, seed: int
    ) -> Iterator[dict[str, Any]]:
        random = np.random.default_rng(seed)
        order = random.permutation(len(labels))
        features, clean = table.design(order, standardised=True), labels[order]
        noisy = Hinge(features, np.where(random.random(len(clean)) < noise, -clean, clean))
        test_end = round(TEST_SHARE * len(clean))
        validation_end = test_end + round(VALIDATION_SHARE * len(clean))

        cutoff = to_batch.CutoffAverage()
        rules = {
            "last": to_batch.Last(),
            "random": to_batch.RandomRound(random),
            "longest survivor": to_batch.LongestSurvivor(),
            # Whoever has only noisy labels to train on has only noisy ones to validate on.
            "best on validation": to_batch.BestOnValidation(
                noisy[test_end:validation_end].error_rate
            ),
            "average": to_batch.Average(),
            "cutoff average": cutoff,
        }
        learner = GradientDescent(Space(features.shape[1]), self.rate, self.decay)
        models = to_batch.convert(learner, noisy[validation_end:], rules.values())
        test = Hinge(features, clean)[:test_end]
        for (name, rule), model in zip(rules.items(), models, strict=True):
            yield {
                "dataset": table.name,
                "learner": name,
                "rate": self.rate,
                "loss": test.error_rate(model),
                "noise": noise,
                "seed": seed,
                "cutoff": cutoff.cutoff if rule is cutoff else np.nan,
            }


def two_classes(table: tables.Table) -> tuple[Array, str]:
    """Labels of -1 and 1, and the question that they answer."""
    target, values = f"{table.name}: the target, {table.target_name!r},", np.unique(table.targets)
    if len(table.targets) < LEAST_ROWS:
        raise UserError(f"{table.name} has too few rows to split: it needs {LEAST_ROWS}")
    if len(values) == 1:
        raise UserError(f"{target} has only one value")
    if table.classes and len(values) > 2:
        raise UserError(f"{target} has {len(values)} labels, and this study needs two")
    # The median may be the largest value, which nothing is above.
    threshold = min(np.median(table.targets), values[-2])
    answer = repr(table.classes[int(values[-1])]) if table.classes else f"above {threshold:g}"
    return np.where(table.targets > threshold, 1.0, -1.0), f"Is {table.target_name!r} {answer}?"


def _section(table: tables.Table, question: str, rows: pd.DataFrame) -> Section:
    rows = rows.assign(error=100 * rows["loss"], noise=100 * rows["noise"])
    body, lines = [], []
    for (rule, own), color, marker in zip(
        rows.groupby("learner", sort=False), PALETTE, MARKERS, strict=False
    ):
        errors = own.groupby("noise")["error"].agg(["mean", "std"]).to_numpy()
        cells = [f"{mean:.1f} ± {std:.1f}".removesuffix(" ± nan") for mean, std in errors]
        body.append([str(rule), *cells])
        lines.append(mean_line(str(rule), color, own, "noise", "error", marker=marker))
    cutoffs = rows.groupby("noise")["cutoff"].median()
    body.append(["median cutoff k", *(f"{cutoff:g}" for cutoff in cutoffs)])

    title = "Test error, %"
    header = ["rule", *(f"{noise:g}% flipped" for noise in cutoffs.index)]
    caption = (
        f"On {TEST_SHARE:.0%} of the rows, with their true labels: the mean and standard deviation "
        f"of {rows['seed'].nunique()} seed(s), each with its own split, order and flips."
    )
    x, y = Axis("labels flipped, %"), Axis("test error, %")
    panel = Panel("noise", title, "The mean and range over the seeds.", x, y, lines)
    summary = f"{question} {len(table.targets):,} rows, {len(table.feature_names):,} features."
    errors_table = Table(title, header, body, caption)
    return Section(f"Table {table.name}", summary, [errors_table], table.notes, [panel])
