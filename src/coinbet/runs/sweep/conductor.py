"""A whole sweep: expand the grid, launch what is not done yet, and account for every job."""

import os
import sys
from collections import Counter
from collections.abc import Sequence
from contextlib import suppress
from pathlib import Path
from typing import Any

import joblib
from hydra.core.hydra_config import HydraConfig
from hydra.core.utils import JobStatus
from hydra.plugins.launcher import Launcher
from hydra.types import HydraContext
from omegaconf import DictConfig
from omegaconf.errors import OmegaConfBaseException

from coinbet.errors import UserError, first_line
from coinbet.runs.folder import RunFolder
from coinbet.runs.interruption import stopping_cleanly
from coinbet.runs.job import Job
from coinbet.runs.mirror import check_logger
from coinbet.runs.origin import code_digest
from coinbet.runs.run import earlier_result
from coinbet.runs.sweep.cards import cards_needed, visible_cards
from coinbet.runs.sweep.progress import showing_progress
from coinbet.runs.sweep.worker import SWEEP_PID

Overrides = Sequence[str]


def conduct(
    grid: Sequence[Overrides], config: DictConfig, context: HydraContext, launcher: Launcher
) -> None:
    root = Path(config.hydra.sweep.dir).absolute()
    try:
        root.mkdir(parents=True, exist_ok=True)
        with stopping_cleanly("hydra.sweep.dir", root), RunFolder(root).claimed():
            jobs = _expand(grid, config, context, root)
            pending = _leave_out_done(jobs)
            errors = _launch(pending, len(jobs) - len(pending), launcher) if pending else {}
    except (UserError, OSError) as error:
        sys.exit(f"Error: {error}")
    results = (RunFolder(job.folder).ended() for job, _ in jobs if job.folder not in errors)
    counts = Counter(result["status"] for result in results if result)
    print(
        f"{len(jobs)} jobs: {counts['finished']} finished, {counts['diverged']} diverged, "
        f"{len(errors)} failed\n  sweep folder: {root}"
    )
    if errors:
        sys.exit("\n".join(f"Error in {path.name}: {error}" for path, error in errors.items()))


def _expand(
    grid: Sequence[Overrides], config: DictConfig, context: HydraContext, root: Path
) -> list[tuple[Job, Overrides]]:
    jobs: dict[Path, tuple[Job, Overrides]] = {}
    for overrides in grid:
        composed = context.config_loader.load_sweep_config(config, list(overrides))
        HydraConfig.instance().set_config(composed)
        try:
            folder = root / composed.hydra.sweep.subdir
        except OmegaConfBaseException as error:
            raise UserError(
                "hydra.sweep.subdir must follow from a job's keys and not from its number, "
                f"so that the job finds its folder again: {first_line(error)}"
            ) from error
        job = Job.from_hydra(composed, composed.hydra, folder)
        with suppress(UserError):  # a job with a bad config fails by itself, later
            job.check()
            if job.config["sweep"]["skip_past_knob_limit"] and job.past_knob_limit:
                continue
        twin, _ = jobs.setdefault(job.folder, (job, overrides))
        if twin.config != job.config:
            raise UserError(
                f"two jobs would share {job.folder}: they differ only in keys that change no "
                "result, or hydra.sweep.subdir does not tell them apart"
            )
    return list(jobs.values())


def _leave_out_done(jobs: list[tuple[Job, Overrides]]) -> list[tuple[Job, Overrides]]:
    pending, by_other_code = [], 0
    for job, overrides in jobs:
        folder = RunFolder(job.folder)
        if folder.run.exists():
            job.check()
        if earlier_result(job):
            origins = (folder.read(folder.run) or {})["origins"]
            by_other_code += any(origin["code"] != code_digest() for origin in origins)
        else:
            pending.append((job, overrides))
    if skipped := len(jobs) - len(pending):
        stale = f"; {by_other_code} of them were made by other code" if by_other_code else ""
        print(f"Skipping {skipped} jobs that have their result{stale}.", file=sys.stderr)
    return pending


def _launch(pending: list[tuple[Job, Overrides]], done: int, launcher: Any) -> dict[Path, str]:
    """Returns why each failed job failed."""
    jobs = [job for job, _ in pending]
    configs = [job.config for job in jobs if not job.unresolved]
    if configs:
        check_logger(configs[0]["logger"])  # once, not as every job's failure
    shapes = {(str(c["trainer"]["devices"]), c["trainer"]["num_nodes"]) for c in configs}
    if len(shapes) > 1 and type(launcher).__name__ == "SlurmLauncher":
        raise UserError(
            "one job array has one size: give one trainer.devices and trainer.num_nodes"
        )
    if getattr(launcher, "joblib", {}).get("n_jobs") == -1:
        launcher.joblib["n_jobs"] = min(len(jobs), _places(jobs))
    os.environ[SWEEP_PID] = str(os.getpid())
    with showing_progress([job.folder for job in jobs], done):
        try:
            returns = launcher.launch([overrides for _, overrides in pending], initial_job_idx=0)
        except Exception as error:  # a worker was killed, or the cluster lost a job
            lost = (job.folder for job in jobs if not RunFolder(job.folder).ended())
            return dict.fromkeys(
                lost, f"no result yet, and the launcher gave up: {first_line(error)}"
            )
    errors = {}
    for job, returned in zip(jobs, returns, strict=True):
        completed = returned.status == JobStatus.COMPLETED
        if cause := returned.return_value if completed else repr(returned._return_value):
            errors[job.folder] = cause
    return errors


def _places(jobs: list[Job]) -> int:
    """How many jobs this machine has room for at once."""
    places = 1
    for job in jobs:
        with suppress(UserError, KeyError, TypeError, ZeroDivisionError):  # bad configs, again
            trainer = job.config["trainer"]
            if cards := visible_cards(trainer):
                room = (
                    len(cards) * job.config["sweep"]["jobs_per_gpu"] // cards_needed(trainer, cards)
                )
            else:
                room = joblib.cpu_count() // trainer["devices"]
            places = max(places, room)
    return places
