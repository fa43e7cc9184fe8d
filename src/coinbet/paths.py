"""Where coinbet keeps what runs share."""

import os
from pathlib import Path

from platformdirs import user_cache_path


def cache_root() -> Path:
    return Path(os.environ.get("COINBET_CACHE") or user_cache_path("coinbet")).absolute()
