"""`hydra.sweeper.jobs`: a sweep's jobs, one to a line, each written as on a command line."""

import shlex
import sys
from pathlib import Path


def read_jobs(file: Path) -> list[list[str]]:
    try:
        lines = file.expanduser().read_text("utf-8-sig").splitlines()
        jobs = [words for line in lines if (words := shlex.split(line, comments=True))]
    except (OSError, ValueError) as error:
        sys.exit(f"Error: cannot read hydra.sweeper.jobs={file}: {error}")
    return jobs or sys.exit(f"Error: hydra.sweeper.jobs={file} lists no jobs")
