"""Where tables come from: the user's files, OpenML if asked for, or else scikit-learn's own."""

from collections import Counter
from collections.abc import Iterator
from contextlib import closing, contextmanager
from dataclasses import replace
from pathlib import Path
from typing import Any

import pyarrow as pa

from coinbet.errors import UserError, first_line
from coinbet.online.tables.encoding import encode
from coinbet.online.tables.files import BATCH_ROWS, SUFFIXES, read_batches
from coinbet.online.tables.table import DataOptions, Table
from coinbet.paths import cache_root

# The tables that ship inside scikit-learn, with their loaders' arguments.
BUNDLED: dict[str, dict[str, Any]] = {"diabetes": {"scaled": False}, "digits": {}}


def load(options: DataOptions, bundled: str = "diabetes") -> list[Table]:
    """Every table that the options name, or the bundled one if they name none."""
    files = list(dict.fromkeys(file for path in options.path for file in _files(path)))
    names = [SUFFIXES.sub("", file.name) for file in files]
    counts = Counter(names)
    tables = [
        _from_file(file, name if counts[name] == 1 else str(file), options)
        for file, name in zip(files, names, strict=True)
    ]
    tables += [_from_openml(number, options) for number in dict.fromkeys(options.openml)]
    return tables or [_bundled(bundled, options)]


def _files(text: str) -> list[Path]:
    path = Path(text).expanduser()
    if not text or not path.exists():
        raise UserError(f"data.path={text}: no such file or folder")
    if not path.is_dir():
        return [path]
    tables = (file for file in path.iterdir() if SUFFIXES.search(file.name))
    if files := sorted(file for file in tables if not file.name.startswith(".")):
        return files
    raise UserError(f"data.path={text} holds no CSV, TSV or parquet file")


def _from_file(file: Path, name: str, options: DataOptions) -> Table:
    target = options.target or "target"
    with _blaming(file), closing(read_batches(file, target)) as batches:
        return encode(name, batches, target, options)


def _from_openml(number: int, options: DataOptions) -> Table:
    from sklearn.datasets import fetch_openml  # Slow to import, and files do without.

    with _blaming(f"OpenML data set {number}"):
        # The faster parser, pandas, fails on nominal columns whose labels are all numbers.
        cache = cache_root() / "openml"
        found = fetch_openml(data_id=number, as_frame=True, parser="liac-arff", data_home=cache)
        if options.target is None and len(found.target_names) != 1:
            raise UserError("it has no single default target: set data.target")
        # OpenML says which columns are nominal, even where their values look like numbers.
        nominal = found.frame.select_dtypes("category").columns
        options = replace(options, categorical=[*options.categorical, *nominal])
        target = options.target or found.target_names[0]
        return _from_frame(f"{number}_{found.details['name']}", found.frame, target, options)


def _bundled(name: str, options: DataOptions) -> Table:
    import sklearn.datasets

    frame = getattr(sklearn.datasets, f"load_{name}")(as_frame=True, **BUNDLED[name]).frame
    with _blaming(f"the bundled table {name}, since data.path is not set"):
        return _from_frame(name, frame, options.target or "target", options)


def _from_frame(name: str, frame: Any, target: str, options: DataOptions) -> Table:
    batches = pa.Table.from_pandas(frame, preserve_index=False).to_batches(BATCH_ROWS)
    return encode(name, batches, target, options)


@contextmanager
def _blaming(source: object) -> Iterator[None]:
    try:
        yield
    except UserError as error:
        raise UserError(f"{source}: {error}") from error
    except UnicodeDecodeError as error:
        raise UserError(f"{source} is not UTF-8 text: save it as CSV in UTF-8") from error
    except Exception as error:  # Parsers, decompressors and HTTP share no narrower base class.
        raise UserError(f"cannot read {source}: {first_line(error)}") from error
