"""The commands that are timed."""

import subprocess
import sys
import time
from collections.abc import Sequence
from pathlib import Path

SCRIPTS = Path(__file__).parents[1]
TRAIN = [sys.executable, str(SCRIPTS.parent / "train.py")]
BASELINE = [sys.executable, str(SCRIPTS / "bench_baseline.py")]


def wall_seconds(command: Sequence[str], expect_failure: bool = False) -> float:
    began = time.perf_counter()
    done = subprocess.run(command, capture_output=True, text=True)
    if bool(done.returncode) != expect_failure:
        sys.exit(f"{' '.join(command)} ended with {done.returncode}:\n{done.stderr}")
    return time.perf_counter() - began
