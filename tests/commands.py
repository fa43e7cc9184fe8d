"""Running `train.py` as a real process, without waiting for its imports every time."""

import json
import multiprocessing
import os
import subprocess
import sys
import tempfile
import time
from contextlib import suppress
from pathlib import Path

REPO = Path(__file__).parents[1]
TIMEOUT = 240


class Command:
    """`train.py`, forked from a server that has imported it. It leads its own process group."""

    def __init__(self, *arguments, env=None, file_size_limit=None):
        self.scratch = tempfile.TemporaryDirectory()
        context = multiprocessing.get_context("forkserver")
        context.set_forkserver_preload(
            ["coinbet.runs.cli", "coinbet.runs.sweep.preload", "coinbet.models.bert", "datasets"]
        )
        words = [str(argument) for argument in arguments]
        environment = {**os.environ, **(env or {})}
        self.process = context.Process(
            target=_main, args=(words, environment, self.scratch.name, file_size_limit)
        )
        self.process.start()
        self.pid = self.process.pid

    def wait(self):
        self.process.join(TIMEOUT)
        if self.process.is_alive():
            os.killpg(self.pid, 9)
        self.code = self.process.exitcode
        self.output = (Path(self.scratch.name) / "output").read_text()
        return self


def _main(arguments, environment, scratch, file_size_limit):
    import resource

    from coinbet.runs.cli import main

    os.setsid()
    os.chdir(scratch)
    os.environ.clear()
    os.environ.update(environment)
    multiprocessing.set_start_method(None, force=True)
    with Path("output").open("w") as output:
        for stream in (1, 2):
            os.dup2(output.fileno(), stream)
    if file_size_limit:
        resource.setrlimit(resource.RLIMIT_FSIZE, (file_size_limit, file_size_limit))
    sys.argv = [str(REPO / "train.py"), *arguments]
    sys.orig_argv = [sys.executable, *sys.argv]
    main()


def into(folder):
    return f"hydra.run.dir='{folder}'"


def train(folder, *arguments, **options):
    """Run to the end, and return the result."""
    done = Command(*arguments, into(folder), **options).wait()
    assert done.code == 0, done.output
    return read(folder)


def refused(*arguments, **options):
    """Run what must fail cleanly, and return its output."""
    done = Command(*arguments, **options).wait()
    assert done.code == 1, done.output
    assert "Traceback" not in done.output
    return done.output


def script(*arguments, env=None, **options):
    """`python train.py` itself."""
    return subprocess.run(
        [sys.executable, REPO / "train.py", *map(str, arguments)],
        env={**os.environ, **(env or {})},
        stdout=subprocess.PIPE,
        stderr=subprocess.STDOUT,
        text=True,
        timeout=TIMEOUT,
        **options,
    )


def read(folder, name="result.json"):
    return json.loads((Path(folder) / name).read_text())


def rows(folder):
    """The metrics, without their timings."""
    lines = (Path(folder) / "metrics.jsonl").read_text().split("\n")[:-1]
    return [{k: v for k, v in json.loads(line).items() if "seconds" not in k} for line in lines]


def wait_until(condition, pause=0.02):
    deadline = time.monotonic() + TIMEOUT
    while time.monotonic() < deadline:
        with suppress(FileNotFoundError, IndexError):
            if found := condition():
                return found
        time.sleep(pause)
    raise TimeoutError
