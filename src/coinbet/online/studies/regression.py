"""Untuned PiSTOL against AdaGrad and SGD at every rate, by progressive absolute loss."""

import itertools
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import partial
from typing import Any, ClassVar

import numpy as np
import pandas as pd

from coinbet.errors import UserError, require_count, require_switch
from coinbet.online.checks import require_choice, require_items
from coinbet.online.studies.base import Outcome, rate_grid
from coinbet.online.studies.regression_page import describe
from coinbet.online.sweep import AdaGradSweep, GradientDescentSweep, PiSTOLSweep, Sweep
from coinbet.online.tables import Table
from coinbet.progress import progress_bar

BASELINES: dict[str, Callable[..., Sweep]] = {
    "adagrad": AdaGradSweep,
    "sgd": partial(GradientDescentSweep, decay=True),
    "sgd_constant": GradientDescentSweep,
}
CHUNK_CELLS = 1 << 17  # Rows are shuffled and scaled a megabyte at a time, never all at once.


@dataclass
class Regression:
    baselines: Any
    rates: Any
    features: Any
    shuffle: bool
    seeds: int

    bundled: ClassVar[str | None] = "diabetes"

    def __post_init__(self) -> None:
        self.baselines = require_items("study.baselines", self.baselines, require_choice, BASELINES)
        self.rates = rate_grid(self.rates)
        scalings = ["raw", "standardised"]
        self.features = require_items("study.features", self.features, require_choice, scalings)
        require_count("study.seeds", self.seeds)
        if not require_switch("study.shuffle", self.shuffle):
            self.seeds = 1

    def run(self, tables: Sequence[Table], seed: int) -> Outcome:
        for table in tables:
            if table.classes:
                raise UserError(
                    f"{table.name}: the target, {table.target_name!r}, holds labels such as "
                    f"{table.classes[0]!r}, and regression needs numbers"
                )
        passes = list(itertools.product(tables, self.features, range(seed, seed + self.seeds)))
        results = pd.concat(self._one_pass(*one) for one in progress_bar(passes, unit="pass"))
        return Outcome(describe(results, tables, self.rates), {"results.csv": results})

    def _one_pass(self, table: Table, features: str, seed: int) -> pd.DataFrame:
        rows, dimension = len(table.targets), len(table.feature_names) + 1
        sweeps: dict[str, Sweep] = {"pistol": PiSTOLSweep(dimension)}
        sweeps |= {name: BASELINES[name](dimension, self.rates) for name in self.baselines}
        order = np.random.default_rng(seed).permutation(rows) if self.shuffle else np.arange(rows)
        for chunk in np.array_split(order, rows * dimension // CHUNK_CELLS + 1):
            design = table.design(chunk, standardised=features == "standardised")
            for sweep in sweeps.values():
                sweep.learn(design, table.targets[chunk])
        return pd.DataFrame(
            {"dataset": table.name, "learner": name, "rate": rate, "loss": loss}
            | {"features": features, "seed": seed}
            for name, sweep in sweeps.items()
            for rate, loss in zip(sweep.rates, sweep.progressive_loss, strict=True)
        )
