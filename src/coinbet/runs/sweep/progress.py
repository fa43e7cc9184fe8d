"""A sweep's progress, read from its job folders, so it looks the same under every launcher."""

import sys
import threading
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path

from coinbet.errors import UserError
from coinbet.progress import progress_bar
from coinbet.runs.folder import Record, RunFolder

_POLL_SECONDS = 1


@contextmanager
def showing_progress(paths: list[Path], done_before: int) -> Iterator[None]:
    folders = [RunFolder(path) for path in paths]
    # Files left by an earlier start say nothing of this one.
    stale = {file: _stamp(file) for folder in folders for file in (folder.run, folder.result)}
    total = len(folders) + done_before
    bar = progress_bar(
        total=total, initial=done_before, bar_format="{desc} |{bar}| {elapsed}<{remaining}"
    )
    over = threading.Event()

    def is_fresh(file: Path) -> bool:
        return _stamp(file) not in (None, stale[file])

    def refresh() -> None:
        for folder in [folder for folder in folders if is_fresh(folder.result)]:
            folders.remove(folder)
            with suppress(UserError):
                bar.write(f"{folder.path.name}: {_outcome(folder.read(folder.result))}", sys.stderr)
        running = sum(is_fresh(folder.run) for folder in folders)
        done = total - len(folders)
        state = f"{done} done, {running} running, {len(folders) - running} left"
        if state != bar.desc:
            bar.n = done
            bar.set_description_str(state)

    def follow() -> None:
        while not over.wait(_POLL_SECONDS):
            refresh()

    refresh()
    follower = threading.Thread(target=follow, daemon=True)
    follower.start()
    try:
        yield
    finally:
        over.set()
        follower.join()
        refresh()
        bar.close()


def _stamp(file: Path) -> int | None:
    try:
        return file.stat().st_mtime_ns
    except FileNotFoundError:
        return None


def _outcome(result: Record | None) -> str:
    if result and result["status"] == "finished":
        return f"val_loss {result['val_loss']:.4f}"
    return f"{result['status']} by step {result['steps']}" if result else "started again"
