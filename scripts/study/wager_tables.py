"""The tables that hold Wager against tuned optimizers and against other untuned ones."""

import numpy as np
import pandas as pd
from scipy import stats

from coinbet.reports.analysis import NAMES, Setting
from study import plan
from study.estimates import (
    CONFIDENCE,
    FAILS,
    HOLDS,
    NOT_RUN,
    UNDECIDED,
    Estimate,
    best_score,
    least,
    score,
)
from study.tutorial_tables import TITLES, Rows, with_knob

_NEAR_MUON = 0.02
_FLAT = 0.03
_TUNED = {
    "adam": "Adam",
    "adagrad": "AdaGrad",
    "adamw": "AdamW with a schedule",
    "muon": "Muon with a schedule",
}


def _default(runs: pd.DataFrame, experiment: str, optimizer: str, **changes: int) -> Setting | None:
    return plan.untuned(experiment, optimizer, changes).series(runs).untuned


def headline(runs: pd.DataFrame) -> Rows:
    yield ["", *TITLES.values()]
    rows = {
        f"{title}, tuned": [best_score(plan.recipes(e, name), runs) for e in plan.SMALL]
        for name, title in _TUNED.items()
    }
    for name in ("adam", "recursive", "cocob", *plan.PEERS, "wager"):
        rows[f"{NAMES[name]}, untuned"] = [score(_default(runs, e, name)) for e in plan.SMALL]
    rows["Wager, untuned, half the steps"] = [
        score(_default(runs, e, "wager", **plan.steps_times(0.5, e))) for e in plan.SMALL
    ]
    rows["Wager, untuned, not told the length"] = [
        score(plan.wager_of_unknown_length(e).series(runs).untuned) for e in plan.SMALL
    ]
    yield from ([title, *row] for title, row in rows.items() if set(row) != {NOT_RUN})


def targets(runs: pd.DataFrame) -> Rows:
    yield ["Wager", *TITLES.values()]
    columns = [_targets(runs, experiment) for experiment in plan.SMALL]
    for target in columns[0]:
        yield [target, *(column[target] for column in columns)]


def _targets(runs: pd.DataFrame, experiment: str) -> dict[str, str]:
    def untuned(optimizer: str, **changes: int) -> Estimate:
        return Estimate.of_untuned(plan.untuned(experiment, optimizer, changes), runs)

    full, half = untuned("wager"), untuned("wager", **plan.steps_times(0.5, experiment))
    best = {name: Estimate.of_best(plan.recipes(experiment, name), runs) for name in _TUNED}
    peer = least(map(untuned, plan.PEERS))
    return {
        "in half the steps, reaches tuned Adam": (half - best["adam"]).judged(0),
        "beats tuned AdamW with a schedule": (full - best["adamw"]).judged(0),
        f"is within {_NEAR_MUON} of tuned Muon": (full - best["muon"]).judged(_NEAR_MUON),
        "beats the best untuned peer": (full - peer).judged(0),
        f"moves by under {_FLAT}, or as seeds do, over six decades of wealth": _flatness(
            runs, experiment
        ),
        "in half the steps, reaches tuned AdamW with a schedule": (half - best["adamw"]).judged(0),
    }


def _flatness(runs: pd.DataFrame, experiment: str) -> str:
    """Seed 0's range over the wealths, which may also be as wide as the default's over seeds."""
    arm = plan.wager_over_wealth(experiment)
    series = arm.series(runs)
    if arm.lacking(runs) or series.untuned is None:
        return NOT_RUN
    if any(setting.diverged for setting in series.settings):
        return f"**{FAILS}**: a run diverged"
    first_seed = pd.concat(setting.runs.query("seed == 0") for setting in series.settings)
    by_wealth, by_seed = first_seed["val_loss"], series.untuned.runs["val_loss"]
    # Seven runs span more than three by chance alone, so it takes an F test to refute flatness.
    by_chance = by_seed.var() * stats.f.ppf(CONFIDENCE, len(by_wealth) - 1, len(by_seed) - 1)
    if np.ptp(by_wealth) < max(_FLAT, np.ptp(by_seed)):
        verdict = HOLDS
    else:
        verdict = FAILS if by_wealth.var() > by_chance else UNDECIDED
    return f"**{verdict}**: {np.ptp(by_wealth):.3f}; seeds {np.ptp(by_seed):.3f}"


def other_conditions(runs: pd.DataFrame) -> Rows:
    rivals = ("adam", "adamw", "muon")
    yield ["", "Wager, untuned", *(f"{_TUNED[name]}, tuned again" for name in rivals)]
    for experiment in plan.STRETCHED:
        for title, changes in plan.held_out_conditions(experiment).items():
            best = (plan.retuned(experiment, name, changes).best(runs) for name in rivals)
            yield [
                f"{TITLES[experiment]}, {title}",
                score(_default(runs, experiment, "wager", **changes)),
                *map(with_knob, best),
            ]
