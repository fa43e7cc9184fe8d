"""Checks of the values that users give to a study."""

from collections.abc import Callable, Collection
from typing import Any, TypeVar

from coinbet.errors import UserError

T = TypeVar("T")


def as_list(value: Any) -> list[Any]:
    """On a command line, one item need not be written as a list."""
    return [] if value is None else list(value) if isinstance(value, list | tuple) else [value]


def require_items(key: str, values: Any, check: Callable[..., T], *limits: Any) -> list[T]:
    """At least one item, each of which passes `check(key, item, *limits)`, without repeats."""
    if not as_list(values):
        raise UserError(f"{key} must not be empty")
    return list(dict.fromkeys(check(key, value, *limits) for value in as_list(values)))


def require_choice(key: str, value: Any, choices: Collection[str]) -> str:
    if not isinstance(value, str) or value not in choices:
        raise UserError(f"{key} must be one of {', '.join(choices)}, not {value!r}")
    return value


def require_between(key: str, value: Any, least: float, most: float) -> Any:
    if isinstance(value, bool) or not isinstance(value, int | float) or not least <= value <= most:
        raise UserError(f"{key} must be a number from {least:g} to {most:g}, not {value!r}")
    return value
