"""One job of a sweep, inside the launcher's worker."""

import multiprocessing
import os
import signal
import sys
from contextlib import AbstractContextManager, nullcontext
from multiprocessing.connection import Connection
from typing import Any

from coinbet.errors import UserError, require_count
from coinbet.runs.folder import RunFolder
from coinbet.runs.interruption import exit_when_gone, freeze_on_sigterm
from coinbet.runs.job import Job
from coinbet.runs.run import run
from coinbet.runs.summary import result_of
from coinbet.runs.sweep.cards import cards_needed, claim, visible_cards

SWEEP_PID = "COINBET_SWEEP_PID"


def run_sweep_job(job: Job, launch: Any) -> str | None:
    """Returns why the job failed, if it did."""
    if launch.launcher._target_.endswith(
        "SlurmLauncher"
    ):  # SLURM gives the job its own processes, cards and log
        freeze_on_sigterm()
        return run(job)["error"]
    if SWEEP_PID in os.environ:
        exit_when_gone(int(os.environ[SWEEP_PID]))
    try:
        with _claim_cards(job) as cards:
            return _run_in_own_process(job, cards)
    except UserError as error:
        return str(error)


def _claim_cards(job: Job) -> AbstractContextManager[list[str] | None]:
    cards = [] if job.unresolved else visible_cards(job.config["trainer"])
    if not cards:
        return nullcontext()
    per_card = require_count("sweep.jobs_per_gpu", job.config["sweep"]["jobs_per_gpu"])
    return claim(cards, cards_needed(job.config["trainer"], cards), per_card)


def _run_in_own_process(job: Job, cards: list[str] | None) -> str | None:
    """Workers are reused, but CUDA reads its cards only once, and a crash must end one job alone.

    The process is forked from a server that has done the imports, so it starts in no time.
    """
    multiprocessing.set_start_method("spawn", force=True)  # no child could import joblib's "loky"
    context = multiprocessing.get_context("forkserver")
    context.set_forkserver_preload(["coinbet.runs.sweep.preload"])
    receiver, sender = context.Pipe(duplex=False)
    process = context.Process(target=_child, args=(job, cards, os.getpid(), sender))
    process.start()
    sender.close()
    process.join()
    try:
        return receiver.recv()
    except EOFError:
        code = process.exitcode or 0
        error = (
            f"killed by {signal.Signals(-code).name}" if code < 0 else f"exited with code {code}"
        )
        folder = RunFolder(job.folder)
        with folder.claimed():
            if folder.ended():
                return None
            folder.write(folder.result, result_of(job, folder.rows(), 0, error))
        return error


def _child(job: Job, cards: list[str] | None, worker: int, sender: Connection) -> None:
    exit_when_gone(worker)
    signal.signal(signal.SIGINT, signal.SIG_IGN)  # the sweep's own process answers Ctrl-C
    multiprocessing.set_start_method(None, force=True)
    with (job.folder / "train.log").open("a") as log:
        for stream in (sys.stdout, sys.stderr):
            os.dup2(log.fileno(), stream.fileno())
    if cards:
        os.environ["CUDA_VISIBLE_DEVICES"] = ",".join(cards)
        print(f"CUDA_VISIBLE_DEVICES={','.join(cards)}", flush=True)
    error = run(job)["error"]
    sender.send(error and error[:4000])  # more would fill the pipe
