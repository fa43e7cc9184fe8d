"""The cells of a parquet, CSV or TSV file, in batches of rows."""

import csv
import io
import itertools
import re
import tempfile
import zipfile
from collections.abc import Generator, Iterable, Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import IO

import duckdb
import fsspec
import pyarrow as pa
import pyarrow.parquet
from fsspec.utils import infer_compression

from coinbet.errors import UserError
from coinbet.online.tables.table import no_such_column

BATCH_ROWS = 1 << 14
LINES_ABOVE_HEADER = 50
SUFFIXES = re.compile(r"\.(parquet|pq|(csv|tsv|txt)(\.(gz|bz2|xz|zst|zip))?)$", re.IGNORECASE)
SEPARATORS = "\t;|,"  # Those least likely inside a name come first.
SEPARATOR = re.compile(f"[{SEPARATORS}]")
EMPTY_ROW = re.compile(rf'(?:[{SEPARATORS} \n]|"")*')


def read_batches(path: Path, target: str) -> Generator[pa.RecordBatch]:
    if path.suffix.lower() in (".parquet", ".pq"):
        with pyarrow.parquet.ParquetFile(path, pre_buffer=False) as file:
            # pandas stores the labels of a filtered frame's rows as a column.
            names = [name for name in file.schema_arrow.names if not name.startswith("__index_")]
            yield from file.iter_batches(BATCH_ROWS, columns=names)
        return
    with tempfile.TemporaryDirectory() as scratch:
        plain = Path(scratch) / "table"
        separator = _copy_from_header(path, target, plain)
        try:
            yield from _parse(plain, separator)
        except (duckdb.Error, OSError, UserError):  # Arrow passes on a late error as an OSError.
            _refuse_ragged(plain, separator)
            raise


def _copy_from_header(path: Path, target: str, plain: Path) -> str:
    """DuckDB knows few compressions, wants one kind of line end, and takes names for patterns.

    Returns the separator that sets the target's name apart.
    """
    with _open(path) as source, plain.open("w", encoding="utf-8") as copy:
        lines = itertools.filterfalse(EMPTY_ROW.fullmatch, io.TextIOWrapper(source, "utf-8-sig"))
        top = list(itertools.islice(lines, LINES_ABOVE_HEADER + 1))
        start, separator = _find_header(top, target)
        copy.writelines(itertools.chain(top[start:], lines))
    return separator


@contextmanager
def _open(path: Path) -> Iterator[IO[bytes]]:
    compression = infer_compression(path.name.lower())
    if compression != "zip":
        with fsspec.filesystem("file").open(str(path), compression=compression) as source:
            yield source
        return
    with zipfile.ZipFile(path) as archive:  # fsspec takes the first entry, even if it is a folder.
        files = [entry for entry in archive.infolist() if not entry.is_dir()]
        if not files:
            raise UserError("it holds no file")
        with archive.open(files[0]) as source:
            yield source


def _find_header(lines: list[str], target: str) -> tuple[int, str]:
    """Its line, and its separator. A title's commas would mislead a sniffer."""
    cells = [
        [text for cell in SEPARATOR.split(line) if (text := cell.strip().strip('"'))]
        for line in lines
    ]
    words = [sum(bool(re.search(r"(?<![\d.])[^\W\d]", cell)) for cell in row) for row in cells]
    if not any(cells):
        raise UserError("it has no rows")
    if not any(words):
        raise UserError("it has no header: the columns need names that are not all numbers")

    def is_data(i: int, separator: str) -> bool:
        """One of its labels or numbers may equal the target's name."""
        alike = (j for j in range(i) if len(cells[j]) == len(cells[i]) and separator in lines[j])
        return words[i] < max((words[j] for j in alike), default=1)

    def likeness(i: int, separator: str) -> tuple[bool, bool]:
        """A title may name the target too, but alone, or above a row of another width."""
        row, below = rows[i, separator], _row(lines[i:], separator, 1)
        return sum(map(bool, row)) > 1, len(row) in (len(below), len(below) - (below[-1:] == [""]))

    rows = {(i, s): _row(lines[i:], s) for i in range(len(lines)) for s in SEPARATORS}
    wanted = target.strip().casefold()
    found = [key for key, row in rows.items() if wanted in map(str.casefold, row)]
    if found := [key for key in found if not is_data(*key)]:
        return max(found, key=lambda key: likeness(*key))  # Of equals, the first.
    names = max((rows[words.index(max(words)), s] for s in SEPARATORS), key=len)
    raise no_such_column("data.target", target, filter(None, names))


def _row(lines: Iterable[str], separator: str, index: int = 0) -> list[str]:
    rows = itertools.islice(_rows(lines, separator), index, None)
    try:
        return [cell.strip() for cell in next(rows, [])]
    except csv.Error:  # At the wrong separator, a wide table's line is too long for one cell.
        return []


def _rows(lines: Iterable[str], separator: str) -> Iterator[list[str]]:
    return csv.reader(lines, delimiter=separator, skipinitialspace=True)


def _parse(plain: Path, separator: str) -> Iterator[pa.RecordBatch]:
    """Every cell as text, in the dialect that DuckDB sniffs."""
    with plain.open(encoding="utf-8") as copy:
        # Given "size, m2;price" above "1,5;3", it would take the commas.
        ambiguous = any(map(SEPARATOR.search, _row(copy, separator)))
    # Without extensions it has no way to the network.
    offline = {"autoload_known_extensions": False, "autoinstall_known_extensions": False}
    with duckdb.connect(config={**offline}) as database:
        batches = database.read_csv(
            str(plain),
            sep=separator if ambiguous else None,
            header=False,  # It would rename blank and repeated names.
            all_varchar=True,
            # Left to guess these, it may skip rows: as a title, or one with #N/A as a comment.
            skiprows=0,
            comment="",
            quotechar='"',
            escapechar='"',
        ).to_arrow_reader(BATCH_ROWS)
        first = next(batches)
        names = [column[0].as_py() or "" for column in first.columns]
        if len(names) == 1 and separator in names[0]:
            raise UserError("a row has more or fewer cells than the header, or a stray quote")
        for batch in itertools.chain([first.slice(1)], batches):
            yield batch.rename_columns(names)


def _refuse_ragged(plain: Path, separator: str) -> None:
    """Name the row that stopped DuckDB, whose own message has no row, or a line of the copy."""
    with plain.open(encoding="utf-8") as copy, suppress(csv.Error):
        rows = _rows(copy, separator)
        width = len(next(rows))
        for number, row in enumerate(rows, 1):
            if len(row) < width or any(row[width:]):
                raise UserError(
                    f"the header has {width} cells, but data row {number} has {len(row)}: "
                    f"{separator.join(row)[:60]!r}"
                )
