"""Config sections to objects, with mistakes in them reported as the user's."""

from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from pkgutil import resolve_name
from typing import Any

from coinbet.errors import UserError, first_line


@contextmanager
def blamed_on(key: str, *more_kinds: type[Exception]) -> Iterator[None]:
    kinds: tuple[type[Exception], ...] = (ValueError, TypeError, ImportError, *more_kinds)
    try:
        yield
    except kinds as error:
        raise UserError(f"{key}: {first_line(error)}") from error


def construct(key: str, section: Mapping[str, Any], /, **more: Any) -> Any:
    """Call the section's `_target_` with its other keys and with `more`."""
    arguments = {**more, **section}
    if "_target_" not in arguments:
        raise UserError(f"{key}._target_ is missing: give the import path of a class or function")
    with blamed_on(f"{key}._target_", AttributeError):
        target = resolve_name(arguments.pop("_target_"))
    with blamed_on(key):
        return target(**arguments)
