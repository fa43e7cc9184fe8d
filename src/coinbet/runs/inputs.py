"""What a job reads, beyond its config: its data, and the run that it starts from."""

import json
from pathlib import Path
from typing import Any

from coinbet.data.base import DataModule
from coinbet.errors import UserError
from coinbet.runs.build import construct
from coinbet.runs.folder import RunFolder
from coinbet.runs.job import Job
from coinbet.runs.trained import TOKENIZER, finished

_seen: dict[str, dict[str, Any]] = {}


def source_run(job: Job) -> RunFolder | None:
    path = job.config["init_from"]
    return finished(Path(str(path))) if path else None


def build_data(job: Job, processes: int) -> DataModule:
    section, source = job.config["data"], source_run(job)
    if source and "tokenizer" in section and (source.model / TOKENIZER).exists():
        section = {**section, "tokenizer": str(source.model)}  # the weights know no other
    data = construct("data", section)
    if not isinstance(data, DataModule):
        raise UserError("data._target_ must build a coinbet.data.base.DataModule")
    data.plan(job.config["seed"], processes)
    return data


def identify(job: Job, data: DataModule) -> dict[str, Any]:
    inputs = {"data.fingerprint": data.description.fingerprint}
    if source := source_run(job):
        inputs["init_from.id"] = (source.read(source.run) or {}).get("id", "")
    return inputs


def current_inputs(job: Job) -> dict[str, Any]:
    """For jobs that may be skipped. A sweep's jobs share their data, so it is looked at once."""
    key = json.dumps([job.config["data"], job.config["init_from"]])
    if key not in _seen:
        _seen[key] = identify(job, build_data(job, processes=1))
    return _seen[key]
