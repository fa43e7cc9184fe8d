"""Means over seeds, their differences, and when a difference settles a question."""

import math
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, replace

import pandas as pd
from scipy import stats

from coinbet.reports.analysis import Setting
from study.arms import SEEDS, Arm

HOLDS, FAILS, UNDECIDED = "holds", "does not hold", "cannot tell"
NOT_RUN, OPEN = "not run", "open"
CONFIDENCE = 0.95


@dataclass(frozen=True)
class Estimate:
    value: float
    error: float
    """The standard error; 0 where there is one seed and no other setting to go by."""
    settled: bool = True
    """False while tuning or seeds are lacking. Then it gives a figure, but no verdict."""
    freedom: float = len(SEEDS) - 1
    """The degrees of freedom of the error."""

    @classmethod
    def of(cls, setting: Setting | None, metric: str = "val_loss") -> "Estimate":
        if setting is None:
            return cls(math.nan, 0)
        if setting.diverged:
            return cls(math.inf, 0)
        values = setting.values(metric)
        error = values.std(ddof=1) / math.sqrt(len(values)) if len(values) > 1 else 0
        return cls(values.mean(), error)

    @classmethod
    def beside(cls, setting: Setting | None, best: Setting | None) -> "Estimate":
        """A setting with one seed is taken to vary as much as the best of its series does."""
        own = cls.of(setting)
        if setting is None or best is None or len(setting.runs) > 1 or setting.diverged:
            return own
        return replace(own, error=cls.of(best).error * math.sqrt(len(best.runs)))

    @classmethod
    def of_best(cls, arms: Sequence[Arm], runs: pd.DataFrame) -> "Estimate":
        settled = not any(arm.lacking(runs) for arm in arms)
        return replace(cls.of(best_of(arms, runs)), settled=settled)

    @classmethod
    def of_untuned(cls, arm: Arm, runs: pd.DataFrame) -> "Estimate":
        return replace(cls.of(arm.series(runs).untuned), settled=not arm.lacking(runs))

    def __sub__(self, other: "Estimate") -> "Estimate":
        error = math.hypot(self.error, other.error)
        # Welch and Satterthwaite's approximation.
        doubt = sum(term.error**4 / term.freedom for term in (self, other))
        freedom = error**4 / doubt if doubt else self.freedom
        return Estimate(self.value - other.value, error, self.settled and other.settled, freedom)

    def __truediv__(self, divisor: float) -> "Estimate":
        return replace(self, value=self.value / divisor, error=self.error / divisor)

    def __str__(self) -> str:
        if math.isinf(self.value):
            return "diverged"
        return f"{self.value:+.3f}" + (f" ± {self.error:.3f}" if self.error else "")

    def below(self, limit: float) -> str:
        """The verdict on "this is below `limit`", by Student's two-sided interval."""
        if math.isnan(self.value - limit):
            return NOT_RUN
        if not self.settled:
            return OPEN
        if abs(self.value - limit) <= stats.t.interval(CONFIDENCE, self.freedom)[1] * self.error:
            return UNDECIDED
        return HOLDS if self.value < limit else FAILS

    def judged(self, limit: float) -> str:
        return NOT_RUN if math.isnan(self.value) else f"**{self.below(limit)}**: {self}"


def least(estimates: Iterable[Estimate]) -> Estimate:
    """Not known while one of them is not."""
    estimates = list(estimates)
    lowest = min(estimates, key=lambda e: -math.inf if math.isnan(e.value) else e.value)
    return replace(lowest, settled=all(estimate.settled for estimate in estimates))


def best_of(arms: Sequence[Arm], runs: pd.DataFrame) -> Setting | None:
    found = (best for arm in arms if (best := arm.best_so_far(runs)))
    return min(found, key=lambda setting: setting.loss, default=None)


def best_score(arms: Sequence[Arm], runs: pd.DataFrame) -> str:
    best = best_of(arms, runs)
    return score(best) + (" †" if best and any(arm.lacking(runs) for arm in arms) else "")


def score(setting: Setting | None, metric: str = "val_loss") -> str:
    """The mean and, with several seeds, their standard deviation."""
    if setting is None:
        return NOT_RUN
    if setting.diverged:
        return f"{setting.diverged} of {len(setting.runs)} diverged"
    values = setting.values(metric)
    if not len(values):
        return ""
    return f"{values.mean():.3f}" + (f" ± {values.std(ddof=1):.3f}" if len(values) > 1 else "")
