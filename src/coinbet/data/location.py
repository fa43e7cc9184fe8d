"""`data.path`: a local file or folder, or a data set on the Hugging Face hub."""

import glob
import re
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path
from types import ModuleType
from typing import Any

from coinbet.data.splits import SPLIT_OF_WORD, extension
from coinbet.errors import UserError, first_line

READERS: dict[str, tuple[str, dict[str, Any]]] = {
    ".txt": ("text", {"encoding": "utf-8-sig", "chunksize": 1 << 20}),
    ".jsonl": ("json", {"encoding": "utf-8-sig"}),
    ".json": ("json", {"encoding": "utf-8-sig"}),
    ".parquet": ("parquet", {}),
}


@dataclass(frozen=True)
class HubSet:
    id: str
    name: str | None
    revision: str | None

    def __str__(self) -> str:
        return self.id

    def load(self, streaming: bool = False) -> dict[str, Any]:
        details = {"data.name": self.name, "data.revision": self.revision}
        shown = "".join(f" (with {key}={value})" for key, value in details.items() if value)
        with hub_errors("data.path", self.id + shown):
            found = datasets_library().load_dataset(
                self.id, self.name, revision=self.revision, streaming=streaming
            )
        splits = {
            SPLIT_OF_WORD[name]: rows for name, rows in found.items() if name in SPLIT_OF_WORD
        }
        if "train" not in splits:
            raise UserError(f"{self.id} has no training split, only {', '.join(found)}")
        return splits


def locate(path: object, name: str | None = None, revision: str | None = None) -> Path | HubSet:
    return local_or_hub_id("data.path", path) or HubSet(str(path), name, revision)


def local_or_hub_id(key: str, value: object) -> Path | None:
    """The local path, or None for a hub id. What looks like a mistyped path never goes out."""
    path = Path(str(value)).expanduser()
    if value and path.exists():
        return path.absolute()
    looks_like_id = re.fullmatch(r"\w[\w.-]*/[\w.-]+", str(value))
    if not looks_like_id or path.parent.exists() or path.suffix.lower() in (*READERS, ".gz"):
        raise UserError(f"{key}={value}: no such file or folder, and a hub id is namespace/name")
    return None


@contextmanager
def hub_errors(key: str, hub_id: str) -> Iterator[None]:
    try:
        yield
    except UserError:
        raise
    except Exception as error:  # the hub's clients share no narrower base class
        raise UserError(
            f"{key}={hub_id} is no local path, and the Hugging Face hub did not provide it: "
            f"{first_line(error).rstrip('.')}. If it is gated, accept its terms and run "
            f"`hf auth login`. To use local files, pass {key}=/path/to/folder."
        ) from error


@contextmanager
def file_errors(file: object) -> Iterator[None]:
    try:
        yield
    except UserError:
        raise
    except UnicodeDecodeError as error:
        raise UserError(f"{file} is not UTF-8 text: {error.reason}") from error
    except Exception as error:  # each format's parser raises its own
        raise UserError(f"cannot read {file}: {first_line(error.__cause__ or error)}") from error


def load_file(file: Path, **options: Any) -> Any:
    """One local file as a `datasets` table. Its name is a name, never a pattern."""
    if file.stat().st_size == 0:
        raise UserError(f"{file} is empty")
    builder, usual = READERS[extension(file)]
    return datasets_library().load_dataset(
        builder, data_files=[glob.escape(str(file))], split="train", **usual, **options
    )


def pick_column(key: str, wanted: str | None, usual: list[str], found: Any, source: object) -> str:
    """The column that the user named or else the first usual one, in any letter case."""
    by_lower_case = {name.lower(): name for name in found}
    if wanted in found:
        return str(wanted)
    names = usual if wanted is None else [str(wanted)]
    for name in names:
        if name.lower() in by_lower_case:
            return by_lower_case[name.lower()]
    raise UserError(
        f"{source} has no column {' or '.join(map(repr, names))}; "
        f"set {key} to one of: {', '.join(found)}"
    )


def datasets_library() -> ModuleType:
    """`datasets`, imported late since a warm cache does without it."""
    import datasets

    # Left on, every load_dataset call is reported to a server, also for local files.
    datasets.config.HF_UPDATE_DOWNLOAD_COUNTS = False
    datasets.logging.set_verbosity(datasets.logging.CRITICAL)  # it logs the errors that it raises
    return datasets
