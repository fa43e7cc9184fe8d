"""Tables that are read by row number: from local files, or from the hub."""

from dataclasses import dataclass
from pathlib import Path
from typing import Any

from pyarrow.parquet import read_metadata

from coinbet.data.cache import digest, digest_files
from coinbet.data.location import HubSet, datasets_library, file_errors, load_file
from coinbet.data.splits import extension, files_by_split
from coinbet.errors import UserError
from coinbet.paths import cache_root


@dataclass
class Tables:
    location: Path | HubSet
    extensions: list[str]

    def __post_init__(self) -> None:
        self.content: object = repr(self.location)  # a hub set goes by name, to need no network
        if isinstance(self.location, Path):
            self.files = files_by_split(self.location, self.extensions)
            self.content = {split: digest_files(files) for split, files in self.files.items()}

    def open(self) -> dict[str, Any]:
        """A `datasets` table for each split."""
        if isinstance(self.location, HubSet):
            return self.location.load()
        # `datasets` knows a file by its path and date; our folder knows it by its content.
        folder = str(cache_root() / "tables" / digest(self.content))
        return {split: _joined(files, folder) for split, files in self.files.items()}


def _joined(files: list[Path], cache_folder: str) -> Any:
    tables = []
    for file in files:
        with file_errors(file):
            if extension(file) == ".parquet" and not read_metadata(file).num_rows:
                raise UserError(f"{file} has no rows")
            tables.append(load_file(file, cache_dir=cache_folder))
    with file_errors(files[0].parent):
        return datasets_library().concatenate_datasets(tables)
