"""Every arm of the study, by part."""

import math
from collections.abc import Iterator
from dataclasses import replace
from functools import cache
from typing import Any

from bench.configs import composed

from study.arms import Arm

PTB, CIFAR = "transformer_ptb_small", "resnet_cifar10_small"
LM1B, BERT = "transformer_lm1b_small", "bert_small"
SMALL = (PTB, CIFAR, LM1B, BERT)
STRETCHED = (CIFAR, LM1B)  # Penn Treebank is too small for a longer run
LENGTHS = (1, 4, 16)
FULL = "transformer_ptb"
KINGMA_AND_BA = ("logistic_mnist", "logistic_imdb", "convnet_cifar10")
COSINE, LINEAR, HOLD = "warmup_cosine", "warmup_linear", "warmup_hold"
# The schedules that their authors advise.
PEERS: dict[str, tuple[str, dict[str, Any]]] = {
    "prodigy": (COSINE, {"schedule.warmup": 0}),
    "schedule_free": ("constant", {}),
    "mechanic": (COSINE, {}),
}
TWEAKS: dict[str, dict[str, Any]] = {
    "no early limit": {"optimizer.eta": 1},
    "offsets averaged": {"optimizer.average": True},
    "inner learner ONS": {"optimizer.inner": "ons"},
    "weights averaged": {"average_weights": True},
}

_ALPHA_2 = math.log10(50)
_GRIDS = {
    "recursive": range(-5, 3),
    "cocob": [*range(-5, 2), _ALPHA_2],
    "adam": range(-4, 3),
    "adagrad": range(-4, 3),
    "adamw": range(-1, 2),  # no claim needs the poor rates of these two
    "muon": range(-1, 2),
}
CLASSIC = ("recursive", "cocob", "adam", "adagrad")
DECADES_DOWN = 3  # from the best setting to where C2 is judged
_IN_C2 = ("recursive", "adam", "adagrad")
_SCHEDULES = {"adamw": COSINE, "muon": LINEAR}


def _plain(experiment: str, optimizer: str, schedule: str = "constant") -> Arm:
    """The study may go on on another machine, where `auto` would mean another precision."""
    is_auto = experiment != FULL and config(experiment).trainer.precision == "auto"
    return Arm(experiment, optimizer, schedule, {"trainer.precision": "32-true"} if is_auto else {})


def swept(experiment: str, optimizer: str) -> Arm:
    return replace(
        _plain(experiment, optimizer, _SCHEDULES.get(optimizer, "constant")),
        grid=_GRIDS[optimizer],
        tuned=True,
        reach=DECADES_DOWN if experiment in SMALL and optimizer in _IN_C2 else 0,
        repeated=("untuned", "best"),
        highest=_ALPHA_2 if optimizer == "cocob" else Arm.highest,
    )


def untuned(experiment: str, optimizer: str, changes: dict[str, Any] | None = None) -> Arm:
    schedule, advised = PEERS.get(optimizer, ("constant", {}))
    plain = _plain(experiment, optimizer, schedule)
    return replace(plain.changed(advised | (changes or {})), repeated=("untuned",))


def retuned(experiment: str, optimizer: str, changes: dict[str, Any]) -> Arm:
    """Tuned again under other conditions, starting from the plain experiment's best."""
    plain = swept(experiment, optimizer)
    again = replace(plain.changed(changes), centre=plain, grid=(-0.5, 0, 0.5), reach=0, repeated=())
    # Holding the rate beat the cosine on every small experiment.
    return replace(again, schedule=HOLD) if optimizer == "adamw" else again


def recipes(experiment: str, optimizer: str) -> list[Arm]:
    """The sweep and, for a scheduled baseline, other choices that may suit it better."""
    plain = swept(experiment, optimizer)
    second = replace(plain, centre=plain, grid=(0,), repeated=("better",))
    # The best rate may lie just below one that wrecks the run. Then no higher peak makes up for
    # the distance that an early decay gives away.
    held = replace(second, schedule=HOLD)
    if optimizer == "adamw":
        like_wager = replace(second, schedule=LINEAR, spacing=0.25)
        return [plain, held, like_wager.changed({"optimizer.betas": [0.9, 0.99]})]
    if optimizer == "muon":
        ratios = (second.changed({"optimizer.adam_ratio": ratio}) for ratio in (0.3, 3))
        return [plain, held, *(replace(arm, tuned=False) for arm in ratios)]
    return [plain]


def steps_times(factor: float, experiment: str) -> dict[str, int]:
    return {"trainer.max_steps": round(factor * config(experiment).trainer.max_steps)}


def batch_times(factor: int, experiment: str) -> dict[str, int]:
    return {"data.batch_size": factor * config(experiment).data.batch_size}


@cache
def config(experiment: str) -> Any:
    return composed([f"experiment={experiment}"])


def longer(experiment: str, factor: int) -> tuple[Arm, Arm]:
    """Recursive over its wealth, and Adam."""
    if factor == 1:
        return swept(experiment, "recursive"), swept(experiment, "adam")
    steps = steps_times(factor, experiment)
    recursive = _plain(experiment, "recursive").changed(steps)
    adam = retuned(experiment, "adam", steps)
    if factor == 4:
        return replace(recursive, grid=range(-5, 2)), adam
    # Each of these takes a core an hour.
    _, shorter = longer(experiment, 4)
    return replace(recursive, grid=(-4, 0)), replace(adam, centre=shorter, grid=(0,), tuned=False)


def tweaked(experiment: str, tweak: str) -> Arm:
    return replace(untuned(experiment, "recursive", TWEAKS[tweak]), grid=(-1, 0, 1))


def averaged_adam(experiment: str) -> Arm:
    return replace(retuned(experiment, "adam", TWEAKS["weights averaged"]), repeated=("best",))


def wager_over_wealth(experiment: str) -> Arm:
    return replace(untuned(experiment, "wager"), grid=range(-3, 4))


def wager_of_unknown_length(experiment: str) -> Arm:
    return replace(untuned(experiment, "wager", {"+optimizer.total_steps": None}), repeated=())


def held_out_conditions(experiment: str) -> dict[str, dict[str, int]]:
    return {"4× the steps": steps_times(4, experiment), "4× the batch": batch_times(4, experiment)}


def full_size() -> Iterator[Arm]:
    grids = {"recursive": range(-3, 1), "cocob": (-1, 0), "adam": (-1, -0.5, 0), "adagrad": (-1, 0)}
    for optimizer, grid in (grids | {"adamw": (-0.5, 0)}).items():
        arm = replace(swept(FULL, optimizer), grid=grid, tuned=False, repeated=())
        yield arm
        if optimizer == "adamw":
            yield replace(arm, schedule=HOLD)
    yield Arm(FULL, "wager")


def kingma_and_ba(experiment: str, optimizer: str) -> Arm:
    arm = replace(swept(experiment, optimizer), grid=range(-2, 2))
    if experiment != "convnet_cifar10":
        return arm
    # Four epochs are what a CPU allows, with tuning and seeds for the two that the claim is about.
    arm = replace(arm.changed({"trainer.max_steps": 1500}), grid=(-1, 0))
    if optimizer in ("adam", "adagrad"):
        return replace(arm, grid=(-0.5, 0), repeated=("best",))
    return replace(arm, tuned=False, repeated=())


def parts() -> dict[str, list[Arm]]:
    conditions = [(e, c) for e in STRETCHED for c in held_out_conditions(e).values()]
    return {
        "claims": [arm for e in SMALL for name in (*CLASSIC, "adamw") for arm in recipes(e, name)],
        "length": [arm for e in STRETCHED for factor in LENGTHS[1:] for arm in longer(e, factor)],
        "tweaks": [
            *(tweaked(e, tweak) for e in (PTB, CIFAR) for tweak in TWEAKS),
            *(averaged_adam(e) for e in (PTB, CIFAR)),
        ],
        "convex": [kingma_and_ba(e, optimizer) for e in KINGMA_AND_BA for optimizer in CLASSIC],
        "rivals": [
            *(arm for e in SMALL for arm in recipes(e, "muon")),
            *(untuned(e, peer) for e in SMALL for peer in PEERS),
            *(retuned(e, name, c) for e, c in conditions for name in ("adam", *_SCHEDULES)),
        ],
        "wager": [
            *(wager_over_wealth(e) for e in SMALL),
            *(untuned(e, "wager", steps_times(0.5, e)) for e in SMALL),
            *(wager_of_unknown_length(e) for e in SMALL),
            *(untuned(e, "wager", changes) for e, changes in conditions),
        ],
        "full": list(full_size()),
    }
