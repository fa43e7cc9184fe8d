"""Ctrl-C, SIGTERM and a dead parent. All end a process at once: the last checkpoint is enough."""

import os
import shlex
import signal
import sys
import threading
import time
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from functools import cache
from pathlib import Path
from types import FrameType

import psutil


@contextmanager
def stopping_cleanly(folder_key: str, folder: Path) -> Iterator[None]:
    """On Ctrl-C or SIGTERM, end all child processes, print the command that resumes, and exit.

    No exception is raised for libraries to swallow or to take for a failure: every file is
    written so that dying at any moment is safe.
    """

    def stop(number: int, _: FrameType | None) -> None:
        message = f"\nInterrupted. To resume:\n  {resume_command(folder_key, folder)}\n"
        os.write(sys.stderr.fileno(), message.encode())
        _exit_with_children(128 + number)

    before = {number: signal.signal(number, stop) for number in (signal.SIGINT, signal.SIGTERM)}
    try:
        yield
    finally:
        for number, handler in before.items():
            signal.signal(number, handler)


def resume_command(folder_key: str, folder: Path) -> str:
    words = [word for word in sys.orig_argv if not word.startswith(f"{folder_key}=")]
    path = str(folder.absolute())
    if not all(
        (character.isalnum() and character.isascii()) or character in "/._-" for character in path
    ):
        path = '"' + path.replace('"', '\\"') + '"'  # for Hydra's grammar
    # Hydra wants its overrides in one unbroken row.
    overrides = [i for i, word in enumerate(words) if "=" in word and not word.startswith("-")]
    words.insert(overrides[-1] + 1 if overrides else len(words), f"{folder_key}={path}")
    return shlex.join(words)


@cache  # one watcher is enough for a worker that takes job after job
def exit_when_gone(pid: int) -> None:
    """End this process once `pid` has died, so that `kill -9` leaves no orphan training on."""

    def watch() -> None:
        try:
            watched = psutil.Process(pid)
            while watched.is_running() and watched.status() != psutil.STATUS_ZOMBIE:
                time.sleep(0.2)
        finally:
            _exit_with_children(1)

    threading.Thread(target=watch, daemon=True).start()


def freeze_on_sigterm() -> None:
    """Under SLURM, SIGTERM announces a pre-emption, and SIGKILL or submitit's signal follows.

    Going on, the job would see its loader workers or peers die and report a failure, although
    it is about to be requeued.
    """

    def freeze(number: int, _: FrameType | None) -> None:
        signal.signal(signal.SIGCHLD, signal.SIG_DFL)  # torch's handler raises for a dead worker
        while True:
            signal.pause()

    signal.signal(signal.SIGTERM, freeze)


def _exit_with_children(code: int) -> None:
    try:
        for child in psutil.Process().children(recursive=True):
            with suppress(psutil.Error):
                child.kill()
    finally:
        os._exit(code)
