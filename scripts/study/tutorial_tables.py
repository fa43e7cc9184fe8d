"""The tables and verdicts on the tutorials' claims. The rules are stated on the results page."""

import math
from collections.abc import Iterator, Sequence
from dataclasses import replace
from itertools import groupby
from operator import attrgetter

import numpy as np
import pandas as pd

from coinbet.reports.analysis import NAMES, Series, Setting
from study import plan
from study.arms import SEEDS, Arm
from study.estimates import FAILS, NOT_RUN, UNDECIDED, Estimate, best_score, least, score

Rows = Iterator[Sequence[str]]
"""The header comes first."""

TITLES = dict(zip(plan.SMALL, ["Penn Treebank", "CIFAR-10", "LM1B", "BERT"], strict=True))
COMPETITIVE = 0.05  # nats: about 5% of a perplexity


def at(series: Series, scale: float) -> Setting | None:
    return next((s for s in series.settings if math.isclose(s.scale, scale)), None)


def knob(setting: Setting | None) -> str:
    if setting is None:
        return ""
    name, value = setting.runs[["knob_name", "knob"]].iloc[0]
    return f"alpha {1 / value:.3g}" if name == "1/alpha" else f"{name.split('_')[-1]} {value:.2g}"


def with_knob(setting: Setting | None) -> str:
    return f"{score(setting)} at {knob(setting)}" if setting else NOT_RUN


def verdicts(runs: pd.DataFrame) -> Rows:
    yield ["claim", *TITLES.values()]
    columns = [dict(_verdicts(runs, experiment)) for experiment in plan.SMALL]
    for claim in columns[0]:
        yield [claim, *(column[claim] for column in columns)]


def _verdicts(runs: pd.DataFrame, experiment: str) -> Iterator[tuple[str, str]]:
    series = {name: plan.swept(experiment, name).series(runs) for name in (*plan.CLASSIC, "adamw")}
    best = {name: Estimate.of_best(plan.recipes(experiment, name), runs) for name in series}
    recursive = series["recursive"]

    def lowest(*names: str) -> Estimate:
        return least(best[name] for name in names)

    yield "C1 competitive", (best["recursive"] - lowest("adam", "adagrad")).judged(COMPETITIVE)
    grids = lowest("recursive", "adam", "adagrad")
    own, theirs = _rise(recursive), least(_rise(series[name]) for name in ("adam", "adagrad"))
    flatter = replace(own - theirs / 2, settled=grids.settled).below(0)
    figures = f"**{flatter}**: {own.value:+.2f} against {theirs.value:+.2f}"
    is_known = flatter != NOT_RUN and not math.isnan(grids.value)
    yield "C2 flat in small wealth", figures if is_known else NOT_RUN
    harm = best["recursive"] - Estimate.beside(at(recursive, 100), recursive.best)
    yield "C3 much wealth harms", harm.judged(-COMPETITIVE)
    smaller = min((s for s in recursive.settings if s.scale < 1), key=_loss, default=None)
    untuned = Estimate.of_untuned(plan.swept(experiment, "recursive"), runs)
    gain = Estimate.beside(smaller, recursive.best) - untuned
    yield "C3 less than 1 is better", "" if experiment == plan.CIFAR else gain.judged(0)
    yield "C4 a schedule beats all", (best["adamw"] - lowest(*plan.CLASSIC)).judged(0)


def _loss(setting: Setting) -> float:
    return setting.loss


def _rise(series: Series) -> Estimate:
    """How much worse the loss is with a knob `plan.DECADES_DOWN` below its best."""
    if not series.best:
        return Estimate.of(None)
    powers, losses = zip(*((math.log10(s.scale), s.loss) for s in series.settings), strict=True)
    lower = math.log10(series.best.scale) - plan.DECADES_DOWN
    loss = float(np.interp(lower, powers, losses, left=math.nan))
    one_seed = Estimate.beside(series.settings[0], series.best)
    return replace(one_seed, value=loss) - Estimate.of(series.best)


def settings(runs: pd.DataFrame, arms: Sequence[Arm]) -> Rows:
    yield ["", "", "untuned", "best", "at", "its lowest", "its test", "its training", "runs"]
    for experiment, own in groupby(arms, attrgetter("experiment")):
        for number, arm in enumerate(own):
            series, best = arm.series(runs), arm.best_so_far(runs)
            yield [
                "" if number else TITLES.get(experiment, f"`{experiment}`"),
                _title(arm),
                "" if arm.centre else score(series.untuned),
                best_score([arm], runs),
                knob(best),
                *(
                    score(best, f"{k}_loss") if best else ""
                    for k in ("lowest_val", "test", "train")
                ),
                str(sum(len(setting.runs) for setting in series.settings)),
            ]


def _title(arm: Arm) -> str:
    changes = [f"`{item}`" for item in arm.variant.split() if item.startswith("optimizer.")]
    decay = [] if arm.schedule == "constant" else [arm.schedule.removeprefix("warmup_")]
    return ", ".join([NAMES[arm.optimizer], *decay, *changes]).replace("optimizer.", "")


def by_length(runs: pd.DataFrame) -> Rows:
    yield ["", "steps", "wealth 1", "wealth 0.0001", "difference", "Adam", "at"]
    for experiment in plan.STRETCHED:
        for factor in plan.LENGTHS:
            recursive, adam = of_length(runs, experiment, factor)
            rich, poor = at(recursive, 1), at(recursive, 1e-4)
            rise = Estimate.of(poor).value - Estimate.of(rich).value
            yield [
                TITLES[experiment] if factor == 1 else "",
                f"{plan.steps_times(factor, experiment)['trainer.max_steps']:,}",
                *map(_final_and_lowest, (rich, poor)),
                "" if math.isnan(rise) else f"{rise:+.3f}",
                _final_and_lowest(adam),
                knob(adam),
            ]


def of_length(runs: pd.DataFrame, experiment: str, factor: int) -> tuple[Series, Setting | None]:
    """Recursive's sweep and Adam's best, in the one seed that every length has. Runs of a seed
    share much of their noise, so a mean over other seeds would bend the trend."""
    recursive, adam = plan.longer(experiment, factor)
    shared = runs[runs["seed"] == SEEDS[0]]
    best = adam.best(runs)
    return recursive.series(shared), best and at(adam.series(shared), best.scale)


def _final_and_lowest(setting: Setting | None) -> str:
    if setting is None or setting.diverged:
        return score(setting)
    return f"{setting.loss:.3f} ({setting.values('lowest_val_loss').mean():.3f})"


def tweaks(runs: pd.DataFrame) -> Rows:
    experiments = plan.PTB, plan.CIFAR
    yield ["", *(f"{TITLES[e]}, {kind}" for e in experiments for kind in ("untuned", "best"))]
    arms = {
        "Recursive": [plan.swept(e, "recursive") for e in experiments],
        **{f"… {name}": [plan.tweaked(e, name) for e in experiments] for name in plan.TWEAKS},
        "Adam": [plan.swept(e, "adam") for e in experiments],
        "… with weights averaged": [plan.averaged_adam(e) for e in experiments],
    }
    for name, pair in arms.items():
        cells = [name]
        for arm in pair:
            untuned = "" if arm.centre else score(arm.series(runs).untuned)
            cells += [untuned, with_knob(arm.best(runs))]
        yield cells


def full_size(runs: pd.DataFrame) -> Rows:
    yield ["optimizer", "setting", "lowest", "final", "final, test"]
    for arm in plan.full_size():
        for setting in arm.series(runs).settings:
            losses = (score(setting, f"{kind}_loss") for kind in ("lowest_val", "val", "test"))
            yield [_title(arm), knob(setting), *losses]


def kingma_and_ba(runs: pd.DataFrame) -> Rows:
    yield ["claim", "verdict"]
    for experiment, optimizer, text in (
        ("logistic_imdb", "adagrad", "AdaGrad does well on IMDB"),
        ("logistic_imdb", "adam", "Adam does well on IMDB"),
        ("logistic_mnist", "adam", "Adam does well on MNIST"),
    ):
        arms = {name: plan.kingma_and_ba(experiment, name) for name in plan.CLASSIC}
        best = {name: Estimate.of_best([arm], runs) for name, arm in arms.items()}
        own = best.pop(optimizer)
        rival = least(best.values())
        yield [f"C8 {text}", (own - rival).judged(0.05 * rival.value)]

    def deepest(optimizer: str) -> Estimate:
        arm = plan.kingma_and_ba("convnet_cifar10", optimizer)
        tried = arm.series(runs).settings if arm.best(runs) else [None]
        return least(Estimate.of(setting, "train_loss") for setting in tried)

    adam, adagrad = deepest("adam"), deepest("adagrad")
    # The claim is about the end of a far longer run, so a short one cannot refute it.
    verdict = (adam - adagrad).below(-0.2 * adagrad.value).replace(FAILS, UNDECIDED)
    figures = f"**{verdict}**: {adam.value:.3f} against {adagrad.value:.3f}"
    yield ["C9 Adam's training loss falls much further", NOT_RUN if verdict == NOT_RUN else figures]
