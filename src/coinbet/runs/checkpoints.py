"""Checkpoints that a kill or a full disk cannot tear, and that hold only tensors and numbers."""

from pathlib import Path
from typing import Any

import torch
from pytorch_lightning.plugins.io import TorchCheckpointIO

from coinbet.errors import UserError, first_line
from coinbet.runs.folder import replacing


class WholeCheckpoints(TorchCheckpointIO):
    """Lightning's own writer copies the checkpoint in memory, and moves it between disks."""

    def save_checkpoint(
        self, checkpoint: dict[str, Any], path: Any, storage_options: Any = None
    ) -> None:
        with replacing(Path(path)) as stream:
            try:
                torch.save(checkpoint, stream)
            except RuntimeError as error:  # torch hides a failed write behind its own error
                raise error.__context__ or error from None


def saved_step(checkpoint: Path) -> int:
    """The step that a run goes on from: 0 where it has no checkpoint."""
    if not checkpoint.exists():
        return 0
    try:
        return torch.load(checkpoint, "cpu", weights_only=True, mmap=True)["global_step"]
    except Exception as error:
        raise UserError(
            f"cannot read {checkpoint}: {first_line(error)}. Remove it to start the run afresh."
        ) from error
