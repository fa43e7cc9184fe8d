"""Name what sets runs apart, so that unlike runs are never pooled as seeds.

A variant is a sorted list of `key=value`. The keys of the optimizer, the schedule and averaging
describe a *method*. All others are the *conditions* under which methods are compared.
"""

import json
import re
from collections import defaultdict
from collections.abc import Sequence
from typing import Any

import pandas as pd

Settings = dict[str, Any]


def is_method(key: str) -> bool:
    return key.partition(".")[0] in ("optimizer", "schedule", "average_weights")


def part(variant: str, *, method: bool) -> str:
    """The items of a variant that describe the method, or else the conditions."""
    return _join(_select(_split(variant), method))


def as_text(value: Any) -> str:
    """A setting as one would type it on the command line."""
    return value if isinstance(value, str) else json.dumps(value, separators=(",", ":"))


def full_variants(runs: pd.DataFrame) -> list[str]:
    """Each run's declared variant, plus the differences that no override declared.

    Other data or an edited config file change a run's settings and leave its variant alone.
    With those added, runs of one experiment, optimizer, schedule and variant are alike in all
    but knob and seed.
    """
    settings = [json.loads(text or "{}") for text in runs["settings"]]
    for own, default in zip(settings, runs["knob"] / runs["scale"], strict=True):
        # An edited default gives the same scale another meaning.
        own["optimizer.default_knob"] = f"{default:.6g}"
    declared = [_split(variant) for variant in runs["declared_variant"]]
    halves = [
        _tell_apart(
            list(runs[peers].itertuples(index=False, name=None)),
            [_select(items, method) for items in declared],
            [_select(own, method) for own in settings],
        )
        for method, peers in (
            (False, ["experiment"]),
            (True, ["experiment", "optimizer", "schedule"]),
        )
    ]
    return [_join(conditions | method) for conditions, method in zip(*halves, strict=True)]


def _tell_apart(
    peers: Sequence[tuple[str, ...]], names: list[Settings], settings: list[Settings]
) -> list[Settings]:
    """Extend names until peers of the same name have the same settings."""
    namesakes = defaultdict(list)
    for index, (peer, name) in enumerate(zip(peers, names, strict=True)):
        namesakes[peer, _join(name)].append(index)

    extended = [dict(name) for name in names]
    for indices in namesakes.values():
        for key in {key for index in indices for key in settings[index]}:
            values = [settings[index].get(key, "unset") for index in indices]
            if any(value != values[0] for value in values):
                for index, value in zip(indices, values, strict=True):
                    extended[index][key] = as_text(value)
    # An extended name can meet one that another run declared, hence the next round.
    return names if extended == names else _tell_apart(peers, extended, settings)


def _select(items: Settings, method: bool) -> Settings:
    return {key: value for key, value in items.items() if is_method(key) == method}


def _split(variant: str) -> Settings:
    items = re.split(r" (?=[\w.]+=)", variant) if variant else []  # Values may hold spaces.
    return {key: value for key, _, value in (item.partition("=") for item in items)}


def _join(items: Settings) -> str:
    return " ".join(f"{key}={items[key]}" for key in sorted(items))
