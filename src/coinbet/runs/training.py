"""Everything that a job is built into, checked before its folder is touched."""

from collections.abc import Callable
from contextlib import AbstractContextManager, suppress
from functools import partial
from typing import Any

import torch
import yaml
from torch import nn
from torch.multiprocessing import ProcessRaisedException
from torch.optim import Optimizer

from coinbet.data.base import Batch
from coinbet.errors import UserError
from coinbet.optim import registry
from coinbet.runs import hardware
from coinbet.runs.build import blamed_on, construct
from coinbet.runs.checkpoints import saved_step
from coinbet.runs.folder import Record, RunFolder, write_text
from coinbet.runs.identity import describe_run, refuse_differences
from coinbet.runs.inputs import build_data, identify, source_run
from coinbet.runs.job import Job
from coinbet.runs.mirror import check_logger, mirrored
from coinbet.runs.origin import origin
from coinbet.runs.process_setup import ProcessSetup, quieten_lightning, seed_generators
from coinbet.runs.recorder import Cadence, Recorder
from coinbet.runs.run import is_leader, slurm_processes
from coinbet.runs.trained import load_weights, read_vocabulary
from coinbet.runs.trainer import CADENCE_KEYS, accelerator_name, build_trainer
from coinbet.tasks.base import Task


class Training:
    def __init__(self, job: Job, folder: RunFolder) -> None:
        self.job, self.folder = job, folder
        config = job.config
        self.earlier = folder.read(folder.run)
        self.first_step = saved_step(folder.checkpoint) if self.earlier else 0
        # What was chosen at the start is kept, or the run would not go on as it began.
        self.chosen: dict[str, Any] = dict(self.earlier["chosen"]) if self.first_step else {}  # type: ignore[index]
        quieten_lightning()
        check_logger(config["logger"])

        self.accelerator = accelerator_name(config["trainer"]["accelerator"])
        self.trainer = build_trainer(config["trainer"], self.accelerator, self._precision())
        self.data = build_data(job, self.trainer.world_size)
        self.task = self._build_task()
        self._choose()
        self.task.build_optimizer = self._optimizer_factory(self.chosen["compile"]["optimizer"])
        self.task.uses_cuda_graph = self.chosen["cuda_graph"]
        self.record = self._describe()
        self.trainer.accumulate_grad_batches = self.data.layout.accumulation
        self.trainer.callbacks += [  # type: ignore[attr-defined]
            ProcessSetup(config["seed"], self.chosen["threads"], self.chosen["compile"]),
            Recorder(folder, self.data, self._cadence(), config["average_weights"]),
        ]
        if is_leader():
            self._open_folder()

    def fit(self) -> None:
        if self.first_step == self.trainer.max_steps:
            return  # stopped between its last checkpoint and its result
        checkpoint = self.folder.checkpoint if self.first_step else None
        try:
            self.trainer.fit(self.task, self.data, ckpt_path=checkpoint, weights_only=True)
        except torch.OutOfMemoryError as error:
            raise self._out_of_memory() from error
        except ProcessRaisedException as error:  # DDP hands on only the traceback's text
            last_line = str(error).strip().splitlines()[-1]
            kind, _, message = last_line.partition(": ")
            if kind.endswith("OutOfMemoryError"):
                raise self._out_of_memory() from error
            if kind.endswith((".UserError", "OSError")):
                raise UserError(message) from error
            raise RuntimeError(last_line) from error

    def mirrored(self) -> AbstractContextManager[None]:
        """While open, copies the folder's metrics to the logger that was asked for."""
        return mirrored(self.folder, self.record, self.job.sweep_name, self.job.config["logger"])

    def tidy_up(self) -> None:
        if not self._keeps_checkpoint() and self.folder.checkpoint.exists():
            self.folder.checkpoint.unlink()
            with suppress(OSError):  # the user may have put something there
                self.folder.checkpoint.parent.rmdir()

    def _out_of_memory(self) -> UserError:
        return UserError(
            f"the device ran out of memory at {self.data.layout.pass_size} examples a pass: "
            "lower data.device_batch_size"
        )

    def _precision(self) -> str:
        asked = self.job.config["trainer"]["precision"]
        if asked != "auto":
            return asked
        if self.earlier:
            return self.earlier["settings"]["trainer.precision"]
        return hardware.best_precision(self.accelerator)

    def _build_task(self) -> Task:
        config, description = self.job.config, self.data.description
        seed_generators(config["seed"], torch.device("cpu"))
        model = construct("model", config["model"], **description.model_arguments)
        if source := source_run(self.job):
            known = read_vocabulary(source)
            if isinstance(known, list) and known != description.vocabulary:
                raise UserError(f"init_from={source.path} has other classes than this data")
            load_weights(model, source)
        with blamed_on("optimizer", RuntimeError):
            self._optimizer_factory(compile=False)(model)  # bad arguments show now
        schedule = construct("schedule", config["schedule"], total_steps=self.trainer.max_steps)
        return construct(
            "task", config["task"], model=model, build_optimizer=None, schedule=schedule
        )

    def _optimizer_factory(self, compile: bool) -> Callable[[nn.Module], Optimizer]:
        return partial(
            registry.build,
            self.job.config["optimizer"]["target"],
            arguments=self.job.optimizer_arguments(),
            total_steps=self.trainer.max_steps,
            compile=compile,
        )

    def _choose(self) -> None:
        trainer, chosen, asked = self.trainer, self.chosen, self.job.config["compile"]
        layout = {
            "trainer.devices": trainer.num_devices,
            "trainer.num_nodes": trainer.num_nodes,
            "data.device_batch_size": self.data.layout.pass_size,
        }
        if self.first_step:
            refuse_differences(self.folder, chosen, layout)
        chosen |= layout | {"accelerator": self.accelerator, "precision": trainer.precision}
        spawned = trainer.num_devices if slurm_processes() == 1 else 1
        chosen["threads"] = max(1, torch.get_num_threads() // spawned)
        if self.earlier and self.earlier["chosen"]["trainer.devices"] == trainer.num_devices:
            chosen["threads"] = self.earlier["chosen"]["threads"]  # they decide the last bits
        examples = trainer.max_steps * self.data.batch_size // trainer.world_size
        with blamed_on("task, model and data do not fit together", KeyError, AttributeError):
            repays = hardware.worth_compiling(
                self.task, self._example(), examples, trainer.max_steps, self.accelerator
            )
        chosen.setdefault("compile", repays)
        if asked != "auto":
            chosen["compile"] = dict.fromkeys(repays, asked)
        if any(chosen["compile"].values()) and not registry.can_compile(
            torch.device(self.accelerator)
        ):
            chosen["compile"] = dict.fromkeys(chosen["compile"], False)
        config = self.job.config
        chosen["cuda_graph"] = config["cuda_graph"] and hardware.can_replay(config, chosen)

    def _example(self) -> Batch:
        first = next(self.data.training_passes(range(1), rank=0)).share(0, 1)
        return self.data.on_after_batch_transfer(self.data.batch(first), 0)

    def _describe(self) -> Record:
        has_batch_norm = any(
            isinstance(module, nn.modules.batchnorm._BatchNorm) for module in self.task.modules()
        )
        found = identify(self.job, self.data) | {
            "trainer.precision": self._precision(),
            "batch_norm_batch": self.data.layout.pass_size if has_batch_norm else None,
        }
        record = describe_run(self.job, found, self.chosen)
        if self.earlier:
            # Until there is a checkpoint, the size of a pass may change; `_choose` sees to it.
            fixed = {key: value for key, value in found.items() if key != "batch_norm_batch"}
            refuse_differences(self.folder, self.earlier["settings"], fixed)
            record["id"] = self.earlier["id"]
            record["origins"] = self.earlier["origins"] if self.first_step else []
        device = hardware.device_name(torch.device(self.accelerator))
        record["origins"].append(origin(device) | {"from_step": self.first_step})
        return record

    def _keeps_checkpoint(self) -> bool:
        keep = self.job.config["checkpoint"]["keep"]
        return self.job.sweep_name is None if keep == "auto" else keep

    def _cadence(self) -> Cadence:
        config = self.job.config
        keys = {key: config["trainer"][key] for key in CADENCE_KEYS}
        keys["enable_progress_bar"] &= self.job.sweep_name is None  # a sweep has its own
        return Cadence(
            checkpoint_every_n_steps=config["checkpoint"]["every_n_steps"],
            keep_last_checkpoint=self._keeps_checkpoint(),
            **keys,
        )

    def _open_folder(self) -> None:
        folder = self.folder
        folder.write(folder.run, self.record)
        write_text(folder.config, yaml.safe_dump(self.job.config, sort_keys=False))
        folder.drop_rows_after(self.first_step)
        folder.result.unlink(missing_ok=True)
