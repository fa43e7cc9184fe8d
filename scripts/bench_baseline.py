"""Train one baseline for `bench_training.py`, writing step times as a run folder does."""

import argparse
import time
from pathlib import Path
from typing import Any

import torch
from bench import bare, stock
from bench.configs import config_of, data_of
from pytorch_lightning import Callback, Trainer

from coinbet.runs.folder import RunFolder


class StepTimes(Callback):
    def __init__(self, folder: RunFolder, steps_a_row: int) -> None:
        self.folder, self.steps_a_row, self.clock = folder, steps_a_row, time.perf_counter()

    def on_train_batch_end(self, trainer: Trainer, module: Any, *_: Any) -> None:
        if trainer.global_step % self.steps_a_row:
            return
        row: dict[str, float] = {}
        if module.device.type == "cuda":
            torch.cuda.synchronize()
            row["peak_gpu_bytes"] = torch.cuda.max_memory_allocated()
        row["step_seconds"] = (time.perf_counter() - self.clock) / self.steps_a_row
        self.folder.append_row(row)
        self.clock = time.perf_counter()


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("kind", choices=["stock", "careful", "bare"])
    parser.add_argument("folder", type=Path)
    parser.add_argument("overrides", nargs="*", help="as for train.py")
    parser.add_argument("--whole", action="store_true", help="also validate and save")
    options = parser.parse_args()
    config = config_of(options.overrides)
    data, settings = data_of(config), config["trainer"]
    if options.kind == "bare":
        bare.train(config, data, RunFolder(options.folder))
        return
    timer = StepTimes(RunFolder(options.folder), settings["log_every_n_steps"])
    trainer = Trainer(
        accelerator=settings["accelerator"],
        devices=1,
        precision=settings["precision"],
        benchmark=settings["benchmark"],
        max_steps=settings["max_steps"],
        val_check_interval=min(settings["val_check_interval"], settings["max_steps"]),
        check_val_every_n_epoch=None,
        num_sanity_val_steps=0,
        logger=False,
        enable_checkpointing=options.whole,
        default_root_dir=options.folder,
        callbacks=[] if options.whole else [timer],
    )
    splits = ["train", "validation"] if options.whole else ["train"]
    module = stock.Stock(stock.model_for(config, data), careful=options.kind == "careful")
    loaders = {split: stock.loader_for(config, data, split) for split in splits}
    trainer.fit(module, loaders["train"], loaders.get("validation"))


if __name__ == "__main__":
    main()
