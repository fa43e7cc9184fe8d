"""What a run does between steps, validating and saving, at a size and at ten times that."""

import statistics
from collections.abc import Iterator
from pathlib import Path
from typing import Any

from hydra import compose, initialize_config_module
from pytorch_lightning import Callback, Trainer

from bench.inputs import Inputs
from bench.throughput import seconds_of
from coinbet.data.text_source import TextSource
from coinbet.runs.evaluation import evaluate
from coinbet.runs.folder import RunFolder
from coinbet.runs.job import Job
from coinbet.runs.training import Training

HEADER = ["what", "size", "s"]
_VALIDATION_LINES = 3_400  # as in Penn Treebank


def between_steps(inputs: Inputs, scratch: Path) -> Iterator[list[str]]:
    source = TextSource(inputs.ptb, None, {}, documents=False)
    lines = [f"{line}\n" for record in source.records("train") for line in record]
    for copies in (1, 10):
        text = scratch / f"pauses-{copies}"
        text.mkdir()
        (text / "train.txt").write_text("".join(lines))
        (text / "validation.txt").write_text("".join(lines[:_VALIDATION_LINES] * copies))
        timer = _Timer()
        # The data's size is nothing to a checkpoint, so there the model grows.
        _train(scratch / f"validating-{copies}", timer.validating, f"data.path={text}")
        size = f"model.layers={4 * copies}", "model.width=384", f"data.vocab_size={1000 * copies}"
        small = "data.batch_size=1", "trainer.limit_val_batches=1", "compile=false"
        _train(scratch / f"saving-{copies}", timer.saving, f"data.path={text}", *size, *small)
        yield from timer.rows


class _Timer:
    def __init__(self) -> None:
        self.rows: list[list[str]] = []

    def validating(self, training: Training) -> None:
        trainer, data = training.trainer, training.data
        seconds = _median_seconds(
            lambda: evaluate(trainer, training.task, data, "validation", None), training
        )
        tokens = data.description.sizes["validation"] * data.seq_len  # type: ignore[attr-defined]
        self.rows.append(["validation", f"{tokens:,} tokens", f"{seconds:.2f}"])

    def saving(self, training: Training) -> None:
        file = training.folder.checkpoint
        seconds = _median_seconds(
            lambda: training.trainer.save_checkpoint(file, weights_only=False), training
        )
        self.rows.append(["checkpoint", f"{file.stat().st_size / 1e6:,.0f} MB", f"{seconds:.2f}"])


def _median_seconds(work: Any, training: Training) -> float:
    return statistics.median(seconds_of(work, training.accelerator) for _ in range(3))


def _train(folder: Path, measure: Any, *overrides: str) -> None:
    """Take one step of the small experiment, and call `measure` while it is still set up."""

    class AtEnd(Callback):
        def on_train_end(self, trainer: Trainer, task: Any) -> None:
            measure(training)

    usual = ["experiment=transformer_ptb_small", "optimizer=adam", "trainer.max_steps=1"]
    quiet = ["hydra.mode=RUN", "trainer.enable_progress_bar=false"]
    with initialize_config_module("coinbet.conf", version_base="1.3"):
        config = compose("train", [*usual, *quiet, *overrides], return_hydra_config=True)
        job = Job.from_hydra(config, config.hydra, folder)
    folder.mkdir()
    training = Training(job, RunFolder(folder))
    training.trainer.callbacks.append(AtEnd())  # type: ignore[attr-defined]
    training.fit()
