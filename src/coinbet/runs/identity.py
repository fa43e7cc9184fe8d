"""`run.json`: what a run is, so that its folder never takes in a different one."""

import uuid
from typing import Any

from coinbet.errors import UserError
from coinbet.runs.folder import Record, RunFolder
from coinbet.runs.job import Job, as_text

_HINTS = {"data.fingerprint": " (the content of data.path)"}


def describe_run(job: Job, found: dict[str, Any], chosen: dict[str, Any]) -> Record:
    """`found` are the settings that only the data, the model and the hardware could tell."""
    config = job.config
    return {
        "id": uuid.uuid4().hex,
        **_names(job),
        "knob_name": job.knob_name,
        "knob": job.knob,
        "scale": job.scale,
        "variant": job.variant(),
        "max_steps": config["trainer"]["max_steps"],
        "weight_decay": config["optimizer"].get("weight_decay"),
        "gradient_clip": config["trainer"]["gradient_clip_val"],
        "settings": job.settings() | found,
        "chosen": chosen,
        "origins": [],
    }


def refuse_other_config(folder: RunFolder, earlier: Record, job: Job) -> None:
    """The quick half of the comparison, which needs neither data nor model."""
    settings = job.settings()
    for key in ("data.fingerprint", "batch_norm_batch", "init_from.id"):
        settings[key] = earlier["settings"].get(key)
    if settings["trainer.precision"] == "auto":
        settings["trainer.precision"] = earlier["settings"]["trainer.precision"]
    knob = f"scale, or optimizer.{str(job.knob_name).removeprefix('1/')}"
    then = {key: earlier[key] for key in _names(job)} | {knob: earlier["knob"]}
    now = _names(job) | {knob: job.knob}
    refuse_differences(folder, then | earlier["settings"], now | settings, both_ways=True)


def refuse_differences(
    folder: RunFolder, then: dict[str, Any], now: dict[str, Any], both_ways: bool = False
) -> None:
    differences = [
        f"{key}{_HINTS.get(key, '')}: {as_text(then.get(key))} there, {as_text(now.get(key))} now"
        for key in (then | now if both_ways else now)
        if then.get(key) != now.get(key)
    ]
    if differences:
        raise UserError(
            f"{folder.path} holds a different run; choose another folder. "
            f"These differ: {'; '.join(differences)}"
        )


def _names(job: Job) -> dict[str, Any]:
    series = {group: job.choices[group] for group in ("experiment", "optimizer", "schedule")}
    return {**series, "seed": job.config["seed"]}
