"""Running a contender as its own process, and reading its step times as they come."""

import json
import statistics
import subprocess
import sys
import time
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

import psutil

from coinbet.runs.folder import RunFolder

SCRIPTS = Path(__file__).parents[1]
TRAIN = [sys.executable, str(SCRIPTS.parent / "train.py")]
BASELINE = [sys.executable, str(SCRIPTS / "bench_baseline.py")]
WARM_UP_STEPS = 3


@dataclass(frozen=True)
class Timing:
    step_seconds: float
    first_step_seconds: float
    """From the command's start until its first step is done."""
    peak_bytes: int
    """On a GPU, allocated there; else the process's largest resident size that was seen."""


def time_steps(command: Sequence[str], folder: Path, seconds: float) -> Timing:
    """Start a run of any length, and stop it after `seconds` of steps past its warm-up."""
    folder.mkdir(parents=True)
    began, first_step, resident = time.perf_counter(), None, 0
    with (folder / "output").open("w") as output:
        process = psutil.Popen(command, stdout=output, stderr=subprocess.STDOUT)
    try:
        while True:
            ended = process.poll() is not None
            rows = [row for row in RunFolder(folder).rows() if "step_seconds" in row]
            if rows and first_step is None:
                first_step = time.perf_counter() - began
            times = [row["step_seconds"] for row in rows[WARM_UP_STEPS:]]
            if first_step and len(times) >= 4 and (ended or sum(times) >= seconds):
                peak = rows[-1].get("peak_gpu_bytes", resident)
                return Timing(statistics.median(times), first_step, peak)
            if ended:
                sys.exit(f"{' '.join(command)} failed:\n{(folder / 'output').read_text()}")
            if rows:
                resident = max(resident, process.memory_info().rss)
            time.sleep(0.1)
    finally:
        if process.poll() is None:
            for member in [process, *process.children(recursive=True)]:
                member.kill()
            process.wait()


def wall_seconds(command: Sequence[str], expect_failure: bool = False) -> float:
    began = time.perf_counter()
    done = subprocess.run(command, capture_output=True, text=True)
    if bool(done.returncode) != expect_failure:
        sys.exit(f"{' '.join(command)} ended with {done.returncode}:\n{done.stderr}")
    return time.perf_counter() - began


def read_run(folder: Path) -> dict:
    return json.loads(RunFolder(folder).run.read_text())
