"""Users' tables. `sources` finds them, `files` yields their cells, `encoding` makes numbers."""

from coinbet.online.tables.sources import load
from coinbet.online.tables.table import DataOptions, Table

__all__ = ["DataOptions", "Table", "load"]
