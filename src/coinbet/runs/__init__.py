"""One run: check the config, build, fit, checkpoint, and leave a run folder."""

from pathlib import Path
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from coinbet.runs.trained import Trained

__all__ = ["load"]


def load(folder: str | Path) -> "Trained":
    """A finished run's model, on the CPU in eval mode, with its tokenizer or class names.

    It imports the model class that the folder's config names, so open only folders you trust.
    """
    from coinbet.runs.trained import load_trained  # late, so that `--help` does without torch

    return load_trained(Path(folder))
