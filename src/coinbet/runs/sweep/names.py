"""A job's folder name, from its overrides: their order and spelling make no difference."""

import hashlib
import os
import re
from pathlib import Path
from typing import Any

from omegaconf import DictConfig, OmegaConf

from coinbet.runs.job import as_text

_ALWAYS_NAMED = ("experiment", "optimizer", "scale", "seed")
# What may change between two starts of one job.
_NEVER_NAMED = (
    "checkpoint",
    "cluster",
    "data.num_workers",
    "hydra",
    "logger",
    "sweep",
    "trainer.enable_progress_bar",
    "trainer.log_every_n_steps",
    "trainer.val_check_interval",
)
_LONGEST = 180  # file systems allow 255 bytes


def job_name(_root_: DictConfig) -> str:
    launch = _root_.hydra
    typed = {re.split("[=@]", override.lstrip("+~"))[0] for override in launch.overrides.task}
    others = [
        key
        for key in sorted(typed.difference(_ALWAYS_NAMED))
        if not any(key == name or key.startswith(f"{name}.") for name in _NEVER_NAMED)
        and (key, launch.runtime.choices.get(key)) != ("schedule", "constant")
    ]
    parts = [f"{key}={_value(_root_, key)}" for key in (*_ALWAYS_NAMED, *others)]
    name = ",".join(parts)
    return name if len(name) <= _LONGEST else f"{name[:_LONGEST]}-{_digest(name)}"


def _value(config: DictConfig, key: str) -> str:
    value: Any = config.hydra.runtime.choices.get(key)
    if value is None:
        value = OmegaConf.select(config, key, throw_on_resolution_failure=False)
    if OmegaConf.is_config(value):
        value = OmegaConf.to_container(value)
    text = f"{value:.12g}" if isinstance(value, float) else as_text(value)
    if "/" in text and os.path.exists(path := os.path.expanduser(text)):  # noqa: PTH110, PTH111  pathlib raises for long text
        text = os.path.realpath(path)
    if re.fullmatch(r"[\w.+-]*", text, re.ASCII):
        return text
    readable = re.sub(r"[^\w.+-]+", "_", Path(text).name, flags=re.ASCII).strip("_")
    return f"{readable[:40]}-{_digest(text)}"


def _digest(text: str) -> str:
    return hashlib.sha256(text.encode(errors="surrogateescape")).hexdigest()[:8]
