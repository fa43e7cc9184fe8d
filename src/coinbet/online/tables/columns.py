"""Read one column's cells as numbers or as categories, or refuse them. Nothing is guessed."""

import re

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from coinbet.errors import UserError
from coinbet.online.domains import Array

MAX_CATEGORIES = 100  # Each becomes a dense column.
MAX_MAGNITUDE = 1e100  # Sums of squares must stay finite.
MISSING = pa.array(["na", "n/a", "#n/a", "nan", "null", "?"])
NUMBER = r"^[-+]?(\d+\.?\d*|\.\d+)([eE][-+]?\d+)?$"


class Column:
    """Holds one float a cell: the number, the category's index, or NaN where it is missing."""

    def __init__(self, name: str, categorical: bool, decimal_comma: bool) -> None:
        self.name, self.categorical, self.decimal_comma = name, categorical, decimal_comma
        self.categories: dict[str, int] = {}
        self._store = bytearray()  # Grows in place, where a list of arrays would need a copy.
        self._has_numbers = False
        self._first_word: tuple[str, int] | None = None

    @property
    def values(self) -> Array:
        return np.frombuffer(self._store)

    def extend(self, cells: pa.Array) -> None:
        """Add cells that `tidy` has seen."""
        if self.categorical:
            values = self._indices(pc.cast(cells, pa.string()))
        elif pa.types.is_string(cells.type):
            values = self._from_text(cells)
        else:
            values = _floats(cells)
        if (huge := np.abs(values) > MAX_MAGNITUDE).any():
            position = int(huge.argmax())
            raise UserError(
                f"column {self.name!r} has {values[position]:g} in data row {self._row(position)}: "
                f"numbers must be finite, and at most {MAX_MAGNITUDE:g} in size"
            )
        self._store += values.tobytes()

    def _from_text(self, cells: pa.Array) -> Array:
        numbers = self._numbers(cells)
        self._has_numbers |= not np.isnan(numbers).all()
        unread = np.isnan(numbers) & np.asarray(cells.is_valid())
        if unread.any():
            unread &= ~np.asarray(pc.is_in(pc.utf8_lower(cells), MISSING))
        for position in np.flatnonzero(unread)[:1]:
            self._first_word = self._first_word or (cells[position].as_py(), self._row(position))
        if self._first_word and self._has_numbers:
            raise self._not_a_number(*self._first_word)
        if not unread.any():
            return numbers

        words = pc.if_else(unread, cells, None)
        # "1,5", "$3" and dates are quantities, however few values they take.
        position = pc.index(pc.match_substring_regex(words, r"\p{Nd}"), True).as_py()
        if position >= 0:
            raise self._not_a_number(cells[position].as_py(), self._row(position))
        return self._indices(words)

    def _numbers(self, cells: pa.Array) -> Array:
        """NaN for what is not a number."""
        if self.decimal_comma:  # A point may then be a thousands mark, so it spoils the number.
            cells = pc.replace_substring(pc.replace_substring(cells, ".", "_"), ",", ".")
        try:
            return _floats(cells)
        except pa.ArrowInvalid:  # Testing every cell first would take ten times as long.
            return _floats(pc.if_else(pc.match_substring_regex(cells, NUMBER), cells, None))

    def _indices(self, words: pa.Array) -> Array:
        for word in words.drop_null().unique().to_pylist():
            self.categories.setdefault(word, len(self.categories))
        if len(self.categories) > MAX_CATEGORIES:
            raise UserError(
                f"column {self.name!r} has more than {MAX_CATEGORIES} categories: "
                "group them, or list the column in data.ignore"
            )
        return _floats(pc.index_in(words, pa.array(self.categories, pa.string())))

    def _row(self, position: int | np.integer) -> int:
        return len(self.values) + int(position) + 1

    def _not_a_number(self, cell: str, row: int) -> UserError:
        advice = "Correct it, or list the column in data.categorical or data.ignore."
        if re.fullmatch(r"[-+]?\d[\d.,\s]*", cell):
            advice = (
                "Numbers take no thousands marks, and data.decimal must be "
                "comma for 1,5 and point for 1.5."
            )
        return UserError(
            f"column {self.name!r} has {cell[:60]!r} in data row {row}, which is not a number. "
            + advice
        )


def tidy(name: str, cells: pa.Array) -> pa.Array:
    """Numbers as they are, and all else as text without outer spaces, null where it is blank."""
    kinds = (pa.types.is_integer, pa.types.is_floating, pa.types.is_decimal, pa.types.is_boolean)
    if any(kind(cells.type) for kind in kinds):
        return cells
    try:
        text = pc.utf8_trim_whitespace(pc.cast(cells, pa.string()))
    except pa.ArrowException as error:
        raise UserError(f"column {name!r} holds {cells.type}: list it in data.ignore") from error
    return pc.if_else(pc.equal(text, ""), None, text)


def _floats(cells: pa.Array) -> Array:
    return pc.cast(cells, pa.float64(), safe=False).to_numpy(zero_copy_only=False)
