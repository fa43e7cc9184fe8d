"""What all data modules share: a fixed global batch, and batches that depend on the step alone."""

import itertools
from abc import ABC, abstractmethod
from collections.abc import Iterable, Iterator
from dataclasses import dataclass, field
from typing import Any

import numpy as np
import torch
from pytorch_lightning import LightningDataModule
from tokenizers import Tokenizer
from torch.utils.data import DataLoader, Dataset

from coinbet.data.draws import Selection, mix, shuffled
from coinbet.errors import UserError, require_count

Batch = dict[str, torch.Tensor]
IGNORED = -100  # the target of padding, as in torch.nn.functional.cross_entropy
_MOST_AUTO_WORKERS = 12
_EVALUATION_FACTOR = 4  # no activations are kept, so larger passes fit, and they are quicker


@dataclass(frozen=True)
class Description:
    """What a run needs to know of its data."""

    sizes: dict[str, int]
    """Examples in `train`, `validation` and, if there is one, `test`."""
    fingerprint: str
    """Changes with the content, not with its location."""
    model_arguments: dict[str, Any] = field(default_factory=dict)
    """Passed to the model's constructor: `num_classes`, `vocab_size`, ..."""
    vocabulary: Tokenizer | list[str] | None = None
    """The tokenizer or the class names, kept with the final weights."""


@dataclass(frozen=True)
class Layout:
    """How one global batch is spread over processes and accumulated passes."""

    processes: int
    accumulation: int
    pass_size: int


class DataModule(LightningDataModule, ABC):
    """Subclasses write `prepare` and `batch`; order, sharding and resuming are done here."""

    description: Description
    layout: Layout

    def __init__(
        self, batch_size: int, device_batch_size: int | None = None, num_workers: int | str = 0
    ) -> None:
        super().__init__()
        self.batch_size = require_count("data.batch_size", batch_size)
        limit = batch_size if device_batch_size is None else device_batch_size
        self.device_batch_size = require_count("data.device_batch_size", limit)
        if num_workers == "auto":
            num_workers = min(torch.get_num_threads(), _MOST_AUTO_WORKERS)
        self.num_workers = require_count("data.num_workers", num_workers, least=0)

    @abstractmethod
    def prepare(self) -> Description:
        """Check the input and fill the caches. Called once, before any process is started."""

    @abstractmethod
    def batch(self, selection: Selection) -> Batch:
        """The selected examples. All randomness must come from `selection`."""

    def plan(self, seed: int, processes: int) -> Description:
        """Prepare the data, and split the global batch into the fewest equal passes that fit."""
        share, left_over = divmod(self.batch_size, processes)
        if left_over:
            raise UserError(
                f"data.batch_size={self.batch_size} does not divide among {processes} devices"
            )
        pass_size = next(n for n in range(self.device_batch_size, 0, -1) if share % n == 0)
        self.seed = seed
        self.layout = Layout(processes, share // pass_size, pass_size)
        self.description = self.prepare()
        return self.description

    def train_dataloader(self) -> DataLoader[Batch]:
        assert self.trainer is not None
        steps = range(self.trainer.global_step, self.trainer.max_steps)
        return self._loader(self.training_passes(steps, self.trainer.global_rank))

    def evaluation_loader(self, split: str, rank: int, batches: int | None) -> DataLoader[Batch]:
        """This process's part of a split, or of its first `batches` global batches.

        Nothing is padded or dropped, and the draws are the same for every seed and step.
        """
        size, pass_size = self.description.sizes[split], _EVALUATION_FACTOR * self.layout.pass_size
        if batches is not None:
            size = min(size, batches * self.batch_size)
        starts = range(rank * pass_size, size, self.layout.processes * pass_size)
        spans = (np.arange(start, min(start + pass_size, size)) for start in starts)
        return self._loader(Selection(split, indices, mix(indices)) for indices in spans)

    def first_passes(self, count: int, rank: int) -> DataLoader[Batch]:
        return self._loader(itertools.islice(self.training_passes(range(count), rank), count))

    def training_passes(self, steps: range, rank: int) -> Iterator[Selection]:
        """Training reads one endless stream: a fresh permutation of the split for each epoch."""
        size, layout = self.description.sizes["train"], self.layout
        share = layout.accumulation * layout.pass_size
        # Shuffling many steps' places at once spreads NumPy's cost per call.
        block = max(1, 4096 // self.batch_size)
        for first in steps[::block]:
            places = np.arange(first, min(first + block, steps.stop))[:, None] * self.batch_size
            places = places + np.arange(self.batch_size)
            epochs, offsets = np.divmod(places.ravel(), size)
            indices = shuffled(offsets, size, mix(self.seed, epochs)).reshape(places.shape)
            for (step_indices, keys), start in itertools.product(
                zip(indices, mix(self.seed, places), strict=True),
                range(rank * share, (rank + 1) * share, layout.pass_size),
            ):
                yield Selection("train", step_indices, keys).share(start, layout.pass_size)

    def _loader(self, selections: Iterable[Selection]) -> DataLoader[Batch]:
        return DataLoader(
            _Batches(self),
            batch_size=None,
            sampler=selections,
            num_workers=self.num_workers,
            pin_memory=self.trainer is not None
            and self.trainer.strategy.root_device.type == "cuda",
            generator=torch.Generator(),  # or each new loader would draw from the model's stream
        )

    def __getstate__(self) -> dict[str, Any]:
        # Loader workers need no trainer; Lightning attaches it again in the processes it starts.
        return {**self.__dict__, "trainer": None}


class _Batches(Dataset[Batch]):
    def __init__(self, data: DataModule) -> None:
        self.data = data

    def __getitem__(self, selection: Selection) -> Batch:
        return self.data.batch(selection)
