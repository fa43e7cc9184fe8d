"""Factors on the learning rate, as functions of the number of steps taken."""

import math
from dataclasses import dataclass

from coinbet.errors import UserError

_DECAYS = {
    "none": lambda progress: 1.0,
    "linear": lambda progress: 1 - progress,
    "cosine": lambda progress: (1 + math.cos(math.pi * progress)) / 2,
    # Hägele et al., "Scaling Laws and Compute-Optimal Training Beyond Fixed Training Durations",
    # 2024, find that a decay over the last fifth is enough.
    "late": lambda progress: min(1.0, 5 * (1 - progress)),
}


@dataclass(frozen=True)
class Schedule:
    """Rises linearly over the share `warmup` of the run, then decays to 0 at its end."""

    total_steps: int
    warmup: float = 0
    decay: str = "none"

    def __post_init__(self) -> None:
        if not isinstance(self.warmup, int | float) or not 0 <= self.warmup < 1:
            raise UserError(f"schedule.warmup is a share of the run in [0, 1), not {self.warmup!r}")
        if self.decay not in _DECAYS:
            raise UserError(f"schedule.decay is one of {', '.join(_DECAYS)}, not {self.decay!r}")

    def __call__(self, step: int) -> float:
        warmup_steps = math.ceil(self.warmup * self.total_steps)
        if step < warmup_steps:
            return (step + 1) / warmup_steps
        return _DECAYS[self.decay]((step - warmup_steps) / max(1, self.total_steps - warmup_steps))
