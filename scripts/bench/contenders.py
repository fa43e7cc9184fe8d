"""Training processes that warm up together, and are then timed in turns while the rest sleep.

Turns spread a slow spell of the machine over all of them, and their compiles run side by side.
"""

import statistics
import subprocess
import sys
import time
from collections.abc import Sequence
from contextlib import suppress
from pathlib import Path

import psutil

from coinbet.runs.folder import Record, RunFolder

_WARM_UP_ROWS = 3
_TURNS = 2
_MOST_ROWS_A_TURN = 50  # on a GPU, a small experiment is over in seconds
POLL_SECONDS = 0.05


class Contender:
    """A run of any length that writes `step_seconds` into a run folder's metrics."""

    def __init__(self, command: Sequence[str], folder: Path) -> None:
        folder.mkdir(parents=True)
        self.command, self.folder = command, folder
        with (folder / "output").open("w") as output:
            self.process = psutil.Popen(command, stdout=output, stderr=subprocess.STDOUT)
        self.timed: list[Record] = []
        self.peak_bytes = 0
        """On a GPU, allocated there; else the process's largest resident size that was seen."""

    def __enter__(self) -> "Contender":
        return self

    def __exit__(self, *_: object) -> None:
        self.tell_all("kill")
        self.process.wait()

    @property
    def step_seconds(self) -> float:
        return statistics.median(row["step_seconds"] for row in self.timed)

    def rows(self) -> list[Record]:
        if self.process.poll() is not None:
            output = (self.folder / "output").read_text()
            sys.exit(f"{' '.join(self.command)} ended before it was timed:\n{output}")
        return [row for row in RunFolder(self.folder).rows() if "step_seconds" in row]

    def take_turn(self, seconds: float) -> None:
        first = len(self.rows()) + 1  # the next row includes the sleep
        self.tell_all("resume")
        deadline, resident = time.perf_counter() + seconds, 0
        rows: list[Record] = []
        while len(rows) < (_MOST_ROWS_A_TURN if time.perf_counter() < deadline else 2):
            time.sleep(POLL_SECONDS)
            rows = self.rows()[first:]
            resident = max(resident, self.process.memory_info().rss)
        self.tell_all("suspend")
        self.timed += rows
        self.peak_bytes = max(self.peak_bytes, rows[-1].get("peak_gpu_bytes", resident))

    def tell_all(self, action: str) -> None:
        with suppress(psutil.NoSuchProcess):
            for member in [self.process, *self.process.children(recursive=True)]:
                with suppress(psutil.NoSuchProcess):
                    getattr(member, action)()


def warm_up(contenders: Sequence[Contender]) -> None:
    cold = list(contenders)
    while cold:
        time.sleep(POLL_SECONDS)
        for contender in cold.copy():
            if len(contender.rows()) >= _WARM_UP_ROWS:
                contender.tell_all("suspend")
                cold.remove(contender)


def time_in_turns(contenders: Sequence[Contender], seconds: float) -> None:
    for contender in [*contenders] * _TURNS:
        contender.take_turn(seconds / _TURNS)
