"""CSV files whose text a spreadsheet shows and never runs, and which read back unchanged."""

import re
from collections.abc import Collection
from pathlib import Path

import pandas as pd
import pyarrow
import pyarrow.csv

# A leading apostrophe makes a cell text. One that was there gets another, so it can be undone.
FORMULA = r"^([=+\-@\t\r\n']|\s+[=+\-@])"


def write_csv(table: pd.DataFrame, path: Path) -> None:
    table = table.rename(columns=lambda name: re.sub(FORMULA, r"'\1", name))
    for name in table.select_dtypes(exclude=["number", "bool"]):
        table[name] = table[name].str.replace(FORMULA, r"'\1", regex=True)
    # Written aside first: these tables may be all that is left of the runs in them.
    partial = path.with_suffix(".partial")
    # Arrow formats floats several times faster than pandas, which a long curves.csv feels.
    pyarrow.csv.write_csv(pyarrow.Table.from_pandas(table, preserve_index=False), partial)
    partial.replace(path)


def read_csv(path: Path, text_columns: Collection[str]) -> pd.DataFrame:
    """Text columns are named, since a guess would make numbers of "1e5" and "nan"."""
    options = pyarrow.csv.ConvertOptions(column_types=dict.fromkeys(text_columns, pyarrow.string()))
    multiline = pyarrow.csv.ParseOptions(newlines_in_values=True)
    table = pyarrow.csv.read_csv(path, parse_options=multiline, convert_options=options).to_pandas()
    for name in table.columns.intersection(list(text_columns)):
        table[name] = table[name].str.removeprefix("'")
    return table.rename(columns=lambda name: name.removeprefix("'"))
