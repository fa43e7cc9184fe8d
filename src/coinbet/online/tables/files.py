"""The cells of a parquet, CSV or TSV file, in batches of rows."""

import itertools
import re
import tempfile
from collections.abc import Generator, Iterator
from pathlib import Path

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
SEPARATOR = r"[,;\t|]"
BLANK = ",;\t| \n"  # All that an empty row may hold.


def read_batches(path: Path, target: str) -> Generator[pa.RecordBatch]:
    if path.suffix.lower() in (".parquet", ".pq"):
        with pyarrow.parquet.ParquetFile(path, pre_buffer=False) as file:
            # pandas stores the labels of a filtered frame's rows as a column.
            names = [name for name in file.schema_arrow.names if not name.startswith("__index_")]
            yield from file.iter_batches(BATCH_ROWS, columns=names)
        return
    with tempfile.TemporaryDirectory() as scratch:
        plain = Path(scratch) / "table"
        _copy_from_header(path, target, plain)
        yield from _parse(plain)


def _copy_from_header(path: Path, target: str, plain: Path) -> None:
    """DuckDB knows few compressions, wants one kind of line end, and takes names for patterns."""
    text = {"mode": "rt", "encoding": "utf-8-sig"}
    compression = infer_compression(path.name.lower())
    with fsspec.filesystem("file").open(str(path), compression=compression, **text) as source:
        top = list(itertools.islice(source, LINES_ABOVE_HEADER + 1))
        start = _find_header(top, target)
        with plain.open("w", encoding="utf-8") as copy:
            lines = itertools.chain(top[start:], source)
            copy.writelines(line for line in lines if line.lstrip(BLANK))


def _find_header(lines: list[str], target: str) -> int:
    """The first line with the target among its cells. A title's commas would mislead a sniffer."""
    cells = [
        [text for cell in re.split(SEPARATOR, line) if (text := cell.strip().strip('"'))]
        for line in lines
    ]
    words = [sum(bool(re.search(r"(?<![\d.])[^\W\d]", cell)) for cell in row) for row in cells]
    if not any(cells):
        raise UserError("it has no rows")
    if not any(words):
        raise UserError("it has no header: the columns need names that are not all numbers")
    names_target = re.compile(
        rf'(^|{SEPARATOR})[\s"]*{re.escape(target.strip())}[\s"]*($|{SEPARATOR})', re.IGNORECASE
    )

    def is_data(i: int) -> bool:
        """One of its labels or numbers may equal the target's name."""
        above = (words[j] for j in range(i) if len(cells[j]) == len(cells[i]))
        return words[i] < max(above, default=1)

    found = [i for i, line in enumerate(lines) if names_target.search(line) and not is_data(i)]
    if not found:
        raise no_such_column("data.target", target, cells[words.index(max(words))])
    return next((i for i in found if len(cells[i]) > 1), found[0])  # One cell alone is a title.


def _parse(plain: Path) -> Iterator[pa.RecordBatch]:
    """Every cell as text, in the dialect that DuckDB sniffs."""
    # Without extensions it has no way to the network.
    offline = {"autoload_known_extensions": False, "autoinstall_known_extensions": False}
    with duckdb.connect(config={**offline}) as database:
        batches = database.read_csv(
            str(plain),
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
        if len(names) == 1 and re.search(SEPARATOR, names[0]):
            raise UserError("a row has more or fewer cells than the header, or a stray quote")
        for batch in itertools.chain([first.slice(1)], batches):
            yield batch.rename_columns(names)
