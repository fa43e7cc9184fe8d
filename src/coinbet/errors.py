"""Faults that the user can mend."""

import math


class UserError(Exception):
    """Commands print its message, and no traceback."""


def require_count(key: str, value: object, least: int = 1) -> int:
    if isinstance(value, bool) or not isinstance(value, int) or value < least:
        raise UserError(f"{key} must be a whole number of at least {least}, not {value!r}")
    return value


def require_switch(key: str, value: object) -> bool:
    if not isinstance(value, bool):  # Hydra reads "no" as text, which Python takes for true
        raise UserError(f"{key} is true or false, not {value!r}")
    return value


def first_line(error: BaseException) -> str:
    """The gist of a library's message, to quote in ours."""
    return next(iter(str(error).strip().splitlines()), type(error).__name__)


def require_positive(key: str, value: object) -> float:
    if isinstance(value, bool) or not isinstance(value, int | float) or not 0 < value < math.inf:
        raise UserError(f"{key} must be a positive number, not {value!r}")
    return value
