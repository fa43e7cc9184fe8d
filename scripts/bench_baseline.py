"""Train one baseline for `bench_training.py`, writing step times as a run folder does."""

import argparse
import time
from pathlib import Path
from typing import Any

import torch
from bench import stock
from bench.configs import config_of, data_of
from pytorch_lightning import Callback, Trainer

from coinbet.runs.folder import RunFolder


class StepTimes(Callback):
    def __init__(self, folder: RunFolder) -> None:
        self.folder, self.clock = folder, time.perf_counter()

    def on_train_batch_end(self, trainer: Trainer, module: Any, *_: Any) -> None:
        row = {}
        if module.device.type == "cuda":
            torch.cuda.synchronize()
            row["peak_gpu_bytes"] = torch.cuda.max_memory_allocated()
        self.folder.append_row({"step_seconds": time.perf_counter() - self.clock, **row})
        self.clock = time.perf_counter()


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("kind", choices=["stock", "careful"])
    parser.add_argument("folder", type=Path)
    parser.add_argument("overrides", nargs="*", help="as for train.py")
    parser.add_argument("--whole", action="store_true", help="also validate and save")
    options = parser.parse_args()
    config = config_of(options.overrides)
    data, settings = data_of(config), config["trainer"]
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
        callbacks=[] if options.whole else [StepTimes(RunFolder(options.folder))],
    )
    splits = ["train", "validation"] if options.whole else ["train"]
    module = stock.Stock(stock.model_for(config, data), careful=options.kind == "careful")
    loaders = {split: stock.loader_for(config, data, split) for split in splits}
    trainer.fit(module, loaders["train"], loaders.get("validation"))


if __name__ == "__main__":
    main()
