"""A run folder's files. Each is replaced whole or not at all, whenever the process dies."""

import json
import math
import os
from collections.abc import Iterable, Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import IO, Any

from filelock import FileLock, Timeout

from coinbet.errors import UserError

FORMAT = 1
_LOCK_WAIT_SECONDS = 2  # long enough for a killed run's processes to go

Record = dict[str, Any]


class RunFolder:
    def __init__(self, path: Path) -> None:
        self.path = path
        self.config = path / "config.yaml"
        self.run = path / "run.json"
        self.metrics = path / "metrics.jsonl"
        self.checkpoint = path / "checkpoints" / "last.ckpt"
        self.model = path / "model"
        self.result = path / "result.json"
        self._lock = path / ".lock"

    @contextmanager
    def claimed(self) -> Iterator[None]:
        """Keep other processes out. The system frees the lock when its holder dies."""
        try:
            held = FileLock(self._lock).acquire(timeout=_LOCK_WAIT_SECONDS)
        except Timeout:
            raise UserError(f"{self.path} is in use by a process that is still running") from None
        with held:
            yield

    def refuse_foreign_files(self) -> None:
        """A run writes `run.json` first or, failing before that, nothing but a result."""
        foreign = [
            f for f in (self.config, self.metrics, self.checkpoint, self.model) if f.exists()
        ]
        if self.result.exists() and '"resumed_from_step"' not in self.result.read_text():
            foreign.append(self.result)
        if foreign and not self.run.exists():
            raise UserError(f"{foreign[0]} is not from a coinbet run; choose another folder")

    def read(self, file: Path) -> Record | None:
        """`run` or `result`, or None where it has not been written."""
        if not file.exists():
            return None
        try:
            record = json.loads(file.read_text())
        except ValueError as error:
            raise UserError(f"{file} is damaged: {error}") from None
        if record.get("format") != FORMAT:
            raise UserError(
                f"{file} has format {record.get('format')}; this coinbet reads format {FORMAT}"
            )
        return record

    def write(self, file: Path, record: Record) -> None:
        write_text(file, json.dumps({"format": FORMAT, **record}, indent=2) + "\n")

    def ended(self) -> Record | None:
        """The result, if running again could not change it."""
        result = self.read(self.result)
        return result if result and result["status"] != "failed" else None

    def rows(self) -> list[Record]:
        lines = self.metrics.read_bytes().split(b"\n") if self.metrics.exists() else []
        rows = []
        for line in lines[:-1]:  # what follows the last newline was cut off
            with suppress(ValueError):  # after a power cut, the unsynced end may be noise
                rows.append(json.loads(line))
        return rows

    def append_row(self, row: Record) -> None:
        with self.metrics.open("a") as file:
            file.write(_lines([row]))

    def sync_rows(self) -> None:
        with self.metrics.open("a") as file:
            os.fsync(file.fileno())

    def drop_rows_after(self, step: int) -> None:
        write_text(self.metrics, _lines(row for row in self.rows() if row["step"] <= step))


@contextmanager
def replacing(file: Path) -> Iterator[IO[bytes]]:
    """Write beside `file`, and take its place only once everything is on the disk."""
    file.parent.mkdir(exist_ok=True)
    draft = file.with_name(f".{file.name}.draft")
    try:
        with draft.open("wb") as stream:
            yield stream
            stream.flush()
            os.fsync(stream.fileno())
        draft.replace(file)
    except OSError as error:
        raise OSError(error.errno, error.strerror, str(file)) from error
    finally:
        draft.unlink(missing_ok=True)


def write_text(file: Path, text: str) -> None:
    with replacing(file) as stream:
        stream.write(text.encode())


def _lines(rows: Iterable[Record]) -> str:
    """JSON has no inf or NaN; they become null."""
    finite = (
        {
            key: value if value is None or math.isfinite(value) else None
            for key, value in row.items()
        }
        for row in rows
    )
    return "".join(f"{json.dumps(row)}\n" for row in finite)
