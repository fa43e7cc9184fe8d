"""Progress bars that stay readable in a log file."""

import sys
from typing import Any

from tqdm import tqdm


def progress_bar(*arguments: Any, **options: Any) -> "tqdm[Any]":
    pace = {} if sys.stderr.isatty() else {"mininterval": 10, "maxinterval": 60}
    return tqdm(*arguments, **pace, **options)
