"""Sharing one machine's GPUs between jobs, by file locks that die with their holders."""

import itertools
import os
import platform
import re
import time
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager, suppress
from typing import Any

from filelock import FileLock, Timeout

from coinbet.errors import UserError, require_count
from coinbet.paths import cache_root

_RETRY_SECONDS = 0.2


def visible_cards(trainer: dict[str, Any]) -> list[str]:
    """The cards that a job may use, as `CUDA_VISIBLE_DEVICES` names them."""
    if trainer["accelerator"] not in ("auto", "gpu", "cuda"):
        return []
    listed = os.environ.get("CUDA_VISIBLE_DEVICES")
    if listed is None:
        import torch

        return [str(index) for index in range(torch.cuda.device_count())]
    # As for CUDA, the list ends at the first entry that names no device.
    names = (name.strip() for name in listed.split(","))
    return list(itertools.takewhile(lambda name: name and not name.startswith("-"), names))


def cards_needed(trainer: dict[str, Any], cards: list[str]) -> int:
    if trainer["devices"] in ("auto", -1):
        return len(cards)
    needed = require_count("in a sweep, trainer.devices", trainer["devices"])
    if needed > len(cards):
        raise UserError(f"trainer.devices={needed}, but {len(cards)} GPUs are visible")
    return needed


@contextmanager
def claim(cards: list[str], needed: int, jobs_per_card: int) -> Iterator[list[str]]:
    """Wait for a place on `needed` cards, the emptiest first. Other sweeps see these locks too."""
    folder = cache_root() / "cards" / platform.node()
    folder.mkdir(parents=True, exist_ok=True)
    with ExitStack() as held:
        mine: list[str] = []
        # One job gathers at a time, or two could each hold half of what both need.
        with FileLock(folder / f"gathering-{_safe(','.join(sorted(cards)))[:200]}"):
            while len(mine) < needed:
                for place, card in itertools.product(range(jobs_per_card), cards):
                    if card not in mine and len(mine) < needed:
                        with suppress(Timeout):
                            lock = FileLock(folder / f"{_safe(card)}.{place}")
                            held.enter_context(lock.acquire(blocking=False))
                            mine.append(card)
                if len(mine) < needed:
                    held.close()  # a sweep that sees other cards may need these first
                    mine.clear()
                    time.sleep(_RETRY_SECONDS)
        yield mine


def _safe(name: str) -> str:
    return re.sub(r"\W", "_", name)
