"""The cells of a parquet, CSV or TSV file, in batches of rows."""

import itertools
import re
import shutil
import tempfile
from collections.abc import Generator, Iterator
from pathlib import Path

import duckdb
import fsspec
import pyarrow as pa
import pyarrow.parquet
from fsspec.utils import infer_compression

from coinbet.errors import UserError
from coinbet.online.tables.table import DELIMITERS, DataOptions, no_such_column, same_name

BATCH_ROWS = 1 << 14
ROWS_ABOVE_HEADER = 50
SUFFIXES = re.compile(r"\.(parquet|pq|(csv|tsv|txt)(\.(gz|bz2|xz|zst|zip))?)$", re.IGNORECASE)


def read_batches(path: Path, target: str, options: DataOptions) -> Generator[pa.RecordBatch]:
    if path.suffix.lower() in (".parquet", ".pq"):
        with pyarrow.parquet.ParquetFile(path, pre_buffer=False) as file:
            yield from file.iter_batches(BATCH_ROWS)
        return
    batches = _text_rows(path, options)
    if (first := next(batches, None)) is None:
        return
    position, names = _find_header(first, target)
    for batch in itertools.chain([first.slice(position + 1)], batches):
        yield batch.rename_columns(names)


def _text_rows(path: Path, options: DataOptions) -> Iterator[pa.RecordBatch]:
    """Every row as text, a title's and the header's too."""
    # Decimal commas outnumber the semicolons between them, and would win the sniffer's vote.
    semicolons = options.decimal == "comma" and options.delimiter == "auto"
    # Without extensions DuckDB has no way to the network.
    settings = {"autoload_known_extensions": False, "autoinstall_known_extensions": False}
    with tempfile.TemporaryDirectory() as scratch, duckdb.connect(config={**settings}) as database:
        # DuckDB knows few compressions, wants one kind of line end, and takes names for patterns.
        plain = Path(scratch) / "table"
        compression = infer_compression(path.name.lower())
        with (
            fsspec.filesystem("file").open(
                str(path), "rt", compression=compression, encoding="utf-8-sig"
            ) as source,
            plain.open("w", encoding="utf-8") as copy,
        ):
            shutil.copyfileobj(source, copy)
        rows = database.read_csv(
            str(plain),
            delimiter=";" if semicolons else DELIMITERS[options.delimiter],
            # Left to guess, the sniffer may skip rows: as a title, or a "#N/A" as a comment.
            header=False,
            skiprows=0,
            comment="",
            all_varchar=True,
            quotechar='"',
            escapechar='"',
            null_padding=True,
            parallel=False,  # Which, with padding, cannot follow a line end inside quotes.
        )
        yield from rows.to_arrow_reader(BATCH_ROWS)


def _find_header(batch: pa.RecordBatch, target: str) -> tuple[int, list[str]]:
    """The fullest row that names the target. A title may name it too, but has fewer cells."""
    top = batch.slice(0, ROWS_ABOVE_HEADER + 1).to_pylist()
    rows = [[(cell or "").strip() for cell in row.values()] for row in top]
    worded = [row for row in rows if any(map(_has_word, row))]
    if not worded:
        raise UserError("it has no header: the columns need names that are not all numbers")
    naming = [row for row in worded if any(same_name(cell, target) for cell in row)]
    if not naming:
        likeliest = max(worded, key=lambda row: sum(map(_has_word, row)))
        hint = " For numbers like 1,5 set data.decimal=comma; else set data.delimiter."
        unsplit = any(re.search(r"[;,\t|]", cell) for cell in likeliest)
        raise no_such_column("data.target", target, filter(None, likeliest), hint * unsplit)
    header = max(naming, key=lambda row: sum(map(bool, row)))
    return rows.index(header), header


def _has_word(cell: str) -> bool:
    return not re.fullmatch(r"[-+.,\d\s]*([eE][-+]?\d+)?", cell) or cell[:1] in ("e", "E")
