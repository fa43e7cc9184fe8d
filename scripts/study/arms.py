"""One method under one set of conditions, and the runs that it still lacks."""

import math
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace
from typing import Any

import pandas as pd

from coinbet.reports.analysis import Series, Setting, settings_of
from coinbet.reports.variants import as_text

SEEDS = (0, 1, 2)

Wanted = tuple[float, int]
"""A scale and a seed."""


@dataclass(frozen=True)
class Arm:
    experiment: str
    optimizer: str
    schedule: str = "constant"
    changes: Mapping[str, Any] = field(default_factory=dict)
    grid: Sequence[float] = (0,)
    """The scales that are always run, as powers of ten."""
    centre: "Arm | None" = None
    """If given, the grid counts from that arm's best scale, once that is settled."""
    tuned: bool = False
    """Whether to go on until the best setting has a worse one on either side."""
    spacing: float = 0.5
    """The decades from the best setting to those two."""
    reach: float = 0
    """The decades below the best setting that the runs must cover."""
    repeated: Sequence[str] = ()
    """The settings that get all seeds: `untuned`, `best`, or `better`, a best that beats the
    centre's."""
    highest: float = 6
    """No power above this is run."""

    @property
    def variant(self) -> str:
        changes = {key.removeprefix("+"): value for key, value in self.changes.items()}
        return " ".join(f"{key}={as_text(changes[key])}" for key in sorted(changes))

    def changed(self, changes: Mapping[str, Any]) -> "Arm":
        return replace(self, changes={**self.changes, **changes})

    def runs_in(self, runs: pd.DataFrame) -> pd.DataFrame:
        names = runs[["experiment", "optimizer", "schedule", "declared_variant"]]
        own = names.eq([self.experiment, self.optimizer, self.schedule, self.variant]).all(axis=1)
        return runs[own & runs["counted"]]

    def series(self, runs: pd.DataFrame) -> Series:
        return Series(self.optimizer, self.schedule, "", settings_of(self.runs_in(runs)))

    def best(self, runs: pd.DataFrame) -> Setting | None:
        """None until the arm is complete."""
        return None if self.lacking(runs) else self.best_so_far(runs)

    def best_so_far(self, runs: pd.DataFrame) -> Setting | None:
        """None until the whole grid has run: the best of half a grid is no baseline at all."""
        if self.centre and not self.centre.best(runs):
            return None
        grid_alone = replace(self, tuned=False, repeated=())
        return None if grid_alone.lacking(runs) else self.series(runs).best

    def lacking(self, runs: pd.DataFrame) -> list[Wanted]:
        """What can be run now. Each stage needs the results of the one before."""
        series = self.series(runs)
        done = {(s.scale, seed) for s in series.settings for seed in s.runs["seed"]}

        def undone(powers: Sequence[float], seeds: Sequence[int] = SEEDS[:1]) -> list[Wanted]:
            scales = (float(f"{10**power:.3g}") for power in powers if power <= self.highest)
            return [(s, seed) for s in scales for seed in seeds if (s, seed) not in done]

        origin, to_beat = 0.0, math.inf
        if self.centre:
            if not (best := self.centre.best(runs)):
                return []
            origin, to_beat = self._power(best.scale), best.loss
        first = undone([origin + power for power in self.grid])
        first += undone([0], SEEDS) if "untuned" in self.repeated else []
        if first or not series.best:
            return list(dict.fromkeys(first))
        power = self._power(series.best.scale)
        around = undone([power - self.spacing, power + self.spacing]) if self.tuned else []
        if self.tuned and power - self.reach < self._power(series.settings[0].scale):
            around += undone([math.floor(power - self.reach)])
        is_better = "better" in self.repeated and series.best.loss < to_beat
        if around or not (is_better or "best" in self.repeated):
            return around
        return [(series.best.scale, n) for n in SEEDS if (series.best.scale, n) not in done]

    def _power(self, scale: float) -> float:
        return round(math.log10(scale) / self.spacing) * self.spacing
