"""Everything that is not a training step: starting, Lightning, sweeping and preparing data."""

import json
import os
import shutil
import subprocess
import sys
import time
from collections.abc import Iterator
from pathlib import Path

import pyarrow as pa
import pyarrow.parquet as parquet

from bench.configs import config_of
from bench.contenders import POLL_SECONDS, Contender, time_in_turns, warm_up
from bench.inputs import Inputs
from bench.processes import BASELINE, SCRIPTS, TRAIN, wall_seconds
from bench.throughput import rows_apart, start_ours
from coinbet.data.text_source import TextSource
from coinbet.runs.folder import RunFolder

_SWEEP_JOBS = 16
_SHORT_TURNS = 4  # a few per cent are lost in the noise of longer ones


def small_run(inputs: Inputs) -> list[str]:
    return ["experiment=transformer_ptb_small", f"data.path='{inputs.ptb}'"]


def starting(inputs: Inputs, scratch: Path) -> Iterator[list[str]]:
    yield ["`--help`", f"{wall_seconds([*TRAIN, '--help']):.1f}"]
    for mistake in (
        "optimizer=adma",
        "optimizer.initial_wealth=-1",
        "data.batch_size=0",
        "optimizer.inner=x",
    ):
        command = [*TRAIN, mistake, f"hydra.run.dir={scratch / 'mistake'}"]
        yield [f"`{mistake}`", f"{wall_seconds(command, expect_failure=True):.1f}"]
    for optimizer in ("adam", "recursive"):
        for attempt in ("first", "second"):
            folder = scratch / f"start-{optimizer}-{attempt}"
            settings = [
                f"optimizer={optimizer}",
                "trainer.log_every_n_steps=1",
                f"hydra.run.dir={folder}",
            ]
            began = time.perf_counter()
            with Contender([*TRAIN, *small_run(inputs), *settings], folder) as run:
                while not run.rows():
                    time.sleep(POLL_SECONDS)
                seconds = time.perf_counter() - began
        yield [f"a second run's first step done, `{optimizer}`", f"{seconds:.1f}"]


def above_bare_loop(inputs: Inputs, scratch: Path, seconds: float) -> Iterator[list[str]]:
    """Validation is set against the steps of the same run, and those against a plain loop."""
    overrides, folder = [*small_run(inputs), "optimizer=adam"], RunFolder(scratch / "whole")
    process = subprocess.Popen(
        [*TRAIN, *overrides, "trainer.enable_progress_bar=false", f"hydra.run.dir={folder.path}"],
        stdout=subprocess.DEVNULL,
    )
    while not folder.rows() and process.poll() is None:
        time.sleep(POLL_SECONDS)
    began = time.time()  # the first row holds the compile
    process.wait()
    whole, rows = folder.result.stat().st_mtime - began, folder.rows()
    steps = rows[-1]["seconds"] - rows[0]["seconds"]
    yield ["validation, test and saving", f"{whole / steps - 1:+.1%}"]

    overrides.append(rows_apart(config_of(overrides)["trainer"]))
    plain = scratch / "bare"
    with (
        start_ours(overrides, scratch / "lightning") as ours,
        Contender([*BASELINE, "bare", str(plain), *overrides], plain) as bare,
    ):
        shutil.copy(folder.run, plain)
        warm_up([ours, bare])
        for _ in range(_SHORT_TURNS):
            time_in_turns([ours, bare], seconds / _SHORT_TURNS)
    yield ["Lightning and logging", f"{ours.step_seconds / bare.step_seconds - 1:+.1%}"]


def sweep(inputs: Inputs, scratch: Path, steps: int | None, stock_runs: int) -> Iterator[list[str]]:
    """Stock's runs differ only in their seed, so `stock_runs` of them are timed and scaled up."""
    overrides = [*small_run(inputs), "trainer.limit_test_batches=0"]
    overrides += [f"trainer.max_steps={steps}"] if steps else []
    grid = ["optimizer=adam", f"seed=range({_SWEEP_JOBS})", f"hydra.sweep.dir={scratch / 'sweep'}"]
    ours = wall_seconds([*TRAIN, "-m", *overrides, *grid])
    command = [*BASELINE, "--whole", "stock", str(scratch / "stock"), *overrides]
    stock = sum(wall_seconds(command) for _ in range(stock_runs)) * _SWEEP_JOBS / stock_runs
    yield [f"{ours:.0f}", f"{stock:.0f} ({stock_runs} timed)", f"{stock / ours:.2f}"]


def scaling(inputs: Inputs, scratch: Path) -> Iterator[list[str]]:
    """Preparing a corpus with a cold cache, at its own size and at ten times that."""
    for experiment, path in (("transformer_lm1b", inputs.lm1b), ("bert_base", inputs.wikipedia)):
        source = TextSource(path, None, {}, documents=experiment == "bert_base")
        texts = ["\n".join(record) for record in source.records("train")]
        words = sum(len(text.split()) for text in texts)
        for copies in (1, 10):
            file = scratch / f"{experiment}-{copies}.parquet"
            parquet.write_table(pa.table({"text": texts * copies}), file, row_group_size=1000)
            seconds, peak = _prepare([f"experiment={experiment}", f"data.path={file}"], scratch)
            yield [
                experiment,
                f"{words * copies / 1e6:.1f}",
                f"{seconds:.0f}",
                f"{peak / 1e6:,.0f}",
            ]


def _prepare(overrides: list[str], scratch: Path) -> tuple[float, int]:
    # VmHWM starts afresh in a new program; `getrusage` would count this process's size too.
    code = (
        "import json, re, sys, time; from bench.configs import config_of, data_of;"
        "config = config_of(sys.argv[1:]); began = time.perf_counter(); data_of(config);"
        "peak = re.search(r'VmHWM:\\s*(\\d+)', open('/proc/self/status').read())[1];"
        "print(json.dumps([time.perf_counter() - began, int(peak) * 1024]))"
    )
    environment = {**os.environ, "COINBET_CACHE": str(scratch / "cold-cache")}
    command = [sys.executable, "-c", code, *overrides]
    done = subprocess.run(command, cwd=SCRIPTS, env=environment, capture_output=True, check=True)
    return tuple(json.loads(done.stdout))
