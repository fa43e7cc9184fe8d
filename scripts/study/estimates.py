"""Means over seeds, their differences, and when a difference settles a question."""

import math
from collections.abc import Iterable
from dataclasses import dataclass

from coinbet.reports.analysis import Setting

HOLDS, FAILS, UNDECIDED = "holds", "does not hold", "cannot tell"
NOT_RUN = "not run"


@dataclass(frozen=True)
class Estimate:
    value: float
    error: float
    """The standard error; 0 where there is one seed, and so no telling."""

    @classmethod
    def of(cls, setting: Setting | None, metric: str = "val_loss") -> "Estimate":
        if setting is None:
            return cls(math.nan, 0)
        if setting.diverged:
            return cls(math.inf, 0)
        values = setting.values(metric)
        error = values.std(ddof=1) / math.sqrt(len(values)) if len(values) > 1 else 0
        return cls(values.mean(), error)

    def __sub__(self, other: "Estimate") -> "Estimate":
        return Estimate(self.value - other.value, math.hypot(self.error, other.error))

    def __str__(self) -> str:
        if math.isinf(self.value):
            return "diverged"
        return f"{self.value:+.3f}" + (f" ± {self.error:.3f}" if self.error else "")

    def below(self, limit: float) -> str:
        """The verdict on "this is below `limit`", at two standard errors."""
        if math.isnan(self.value):
            return NOT_RUN
        if abs(self.value - limit) <= 2 * self.error:
            return UNDECIDED
        return HOLDS if self.value < limit else FAILS

    def judged(self, limit: float) -> str:
        return NOT_RUN if math.isnan(self.value) else f"**{self.below(limit)}**: {self}"


def least(estimates: Iterable[Estimate]) -> Estimate:
    """Not known while one of them is not."""
    return min(estimates, key=lambda e: -math.inf if math.isnan(e.value) else e.value)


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
