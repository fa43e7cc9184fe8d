"""Recursive against diagonal AdaGrad where the features' scales do not lie along the axes."""

import itertools
import math
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from typing import Any, ClassVar

import numpy as np
import pandas as pd

from coinbet.errors import require_count, require_positive
from coinbet.online import tables
from coinbet.online.checks import require_between, require_choice, require_items
from coinbet.online.domains import Array
from coinbet.online.game import play
from coinbet.online.learners import FromOptimizer
from coinbet.online.losses import Absolute
from coinbet.online.studies.base import (
    COLOR,
    NAMES,
    PALETTE,
    Outcome,
    edge_warning,
    mean_and_deviation,
    mean_line,
    number,
    rate_grid,
)
from coinbet.online.sweep import AdaGradSweep
from coinbet.progress import progress_bar
from coinbet.reports.document import Axis, Document, Panel, Reference, Section, Table

DIRECTIONS = {"flattest": 0, "steepest": -1}  # Among the covariance's axes, by rising variance.
LOSS = Axis("mean absolute error on the points", log=True)


@dataclass
class Preconditioning:
    bettors: Any
    eta: float
    rates: Any
    reference_rate: float
    points: int
    dimension: int
    condition: float
    distance: float
    passes: int
    seeds: int

    bundled: ClassVar[str | None] = None

    def __post_init__(self) -> None:
        choices = ["recursive", "cocob"]
        self.bettors = require_items("study.bettors", self.bettors, require_choice, choices)
        for key in ("eta", "reference_rate", "distance"):
            require_positive(f"study.{key}", getattr(self, key))
        for key in ("points", "dimension", "passes", "seeds"):
            require_count(f"study.{key}", getattr(self, key))
        require_between("study.condition", self.condition, 1, 1e12)
        self.rates = np.union1d(rate_grid(self.rates), [self.reference_rate])

    def run(self, tables: Sequence[tables.Table], seed: int) -> Outcome:
        trials = list(itertools.product(DIRECTIONS, range(seed, seed + self.seeds)))
        rows = []
        with progress_bar(total=len(trials) * self.passes, unit="pass") as progress:
            for one_pass in itertools.chain.from_iterable(self._trial(*one) for one in trials):
                rows += one_pass
                progress.update()
        curves = pd.DataFrame(rows)
        # A single point of a stochastic method is noisy, so the result is that of the last tenth.
        late = curves[curves["round"] > 0.9 * curves["round"].max()]
        keys = ["dataset", "learner", "rate", "seed"]
        results = late.groupby(keys, dropna=False, sort=False, as_index=False)["loss"].mean()
        sections = [
            self._section(name, *(frame[frame["dataset"] == name] for frame in (results, curves)))
            for name in DIRECTIONS
        ]
        files = {"results.csv": results, "curves.csv": curves}
        summary = " ".join(section.summary for section in sections)
        return Outcome(Document("Preconditioning", summary, sections, list(files)), files)

    def problem(self, direction: str, random: np.random.Generator) -> tuple[Absolute, Array]:
        """Gaussian points with noiseless targets of mean square 1, and the optimum."""
        axes, _ = np.linalg.qr(random.normal(size=(self.dimension, self.dimension)))
        deviations = np.sqrt(np.geomspace(1, self.condition, self.dimension))
        features = random.normal(size=(self.points, self.dimension)) * deviations @ axes.T
        optimum = self.distance * axes[:, DIRECTIONS[direction]]
        features /= np.sqrt(np.mean((features @ optimum) ** 2))
        return Absolute(features, features @ optimum), optimum

    def _trial(self, direction: str, seed: int) -> Iterator[list[dict[str, Any]]]:
        """After each pass, every learner's loss on all the points."""
        from coinbet.optim import COCOB, Recursive  # They bring torch.

        random = np.random.default_rng(seed)
        losses, _ = self.problem(direction, random)
        available = {
            "recursive": FromOptimizer(Recursive, self.dimension, eta=self.eta),
            "cocob": FromOptimizer(COCOB, self.dimension),
        }
        adagrad = AdaGradSweep(self.dimension, self.rates)
        for _ in range(self.passes):
            order = random.permutation(self.points)
            shuffled = Absolute(losses.features[order], losses.targets[order])
            adagrad.learn(shuffled.features, shuffled.targets)
            points = [("adagrad", *pair) for pair in zip(self.rates, adagrad.x.T, strict=True)]
            for name in self.bettors:
                play(available[name], shuffled)
                points.append((name, math.nan, available[name].x))
            yield [
                {"dataset": direction, "learner": name, "rate": rate, "seed": seed}
                | {"round": adagrad.rounds, "loss": losses(x) / self.points}
                for name, rate, x in points
            ]

    def _section(self, direction: str, results: pd.DataFrame, curves: pd.DataFrame) -> Section:
        adagrad = results[results["learner"] == "adagrad"]
        best = float(adagrad.groupby("rate")["loss"].mean().idxmin())
        shown = {NAMES[name]: ("learner", name, COLOR[name]) for name in self.bettors} | {
            f"AdaGrad at {self.reference_rate:g}": ("rate", self.reference_rate, PALETTE[5]),
            f"AdaGrad at its best, {best:.2g}": ("rate", best, COLOR["adagrad"]),
        }
        ends, lines = {}, []
        for label, (column, value, color) in shown.items():
            ends[label] = results.loc[results[column] == value, "loss"]
            lines.append(mean_line(label, color, curves[curves[column] == value], "round", "loss"))

        table = Table(
            "Loss at the end",
            ["learner", "loss", "least", "most"],
            [
                [label, mean_and_deviation(loss), number(loss.min()), number(loss.max())]
                for label, loss in ends.items()
            ],
            f"Over the last tenth of the run; mean and standard deviation of {self.seeds} seed(s).",
        )
        spread = "The mean and range over the seeds."
        first = NAMES[self.bettors[0]]
        panels = [
            Panel("rounds", "Learning curves", spread, Axis("round"), LOSS, lines, "history"),
            Panel(
                "rates",
                "AdaGrad at every rate",
                spread,
                Axis("learning rate", log=True),
                LOSS,
                [mean_line("AdaGrad", COLOR["adagrad"], adagrad, "rate", "loss")],
                reference=Reference(f"{first}, untuned", ends[first].mean()),
            ),
        ]
        losses = "; ".join(f"{label}: {number(loss.mean())}" for label, loss in ends.items())
        title = f"Optimum along the {direction} direction"
        warnings = edge_warning("AdaGrad", best, self.rates)
        return Section(title, f"{title}. {losses}.", [table], warnings, panels)
