"""Copying a run folder's metrics to W&B as they are written, by whichever process writes them."""

import json
import threading
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

from coinbet.runs.folder import Record, RunFolder

_POLL_SECONDS = 1


def check_logger(logger: dict[str, Any]) -> None:
    if logger["name"] == "wandb":
        from coinbet.runs.wandb_log import check_login  # wandb is imported only when asked for

        check_login(logger["mode"])


@contextmanager
def mirrored(
    folder: RunFolder, run: Record, group: str | None, logger: dict[str, Any]
) -> Iterator[None]:
    if logger["name"] != "wandb":
        yield
        return
    from coinbet.runs.wandb_log import WandbLog

    log = WandbLog(folder.path, run, group, logger["project"], logger["entity"], logger["mode"])
    ended = threading.Event()

    def follow(offset: int) -> None:
        last_round = False
        while not last_round:
            last_round = ended.wait(_POLL_SECONDS)
            with folder.metrics.open("rb") as file:
                file.seek(offset)
                for line in file.read().split(b"\n")[:-1]:
                    log.log(json.loads(line))
                    offset += len(line) + 1

    follower = threading.Thread(target=follow, args=[folder.metrics.stat().st_size], daemon=True)
    follower.start()
    try:
        yield
    finally:
        ended.set()
        follower.join()
        log.finish(folder.read(folder.result))
