"""Errors that a user can fix."""

from collections.abc import Iterator
from contextlib import contextmanager


class InputError(ValueError):
    """Bad input. The message names the cause; the command prints it and exits with status 2."""


class MissingExtra(ImportError):
    """A feature needs packages that are not installed."""


@contextmanager
def needs(extra: str) -> Iterator[None]:
    """Wrap the imports of an optional extra, so that a missing one says how to install it."""
    try:
        yield
    except ModuleNotFoundError as error:
        raise MissingExtra(
            f"This needs {error.name}, from lecam's {extra} extra. In lecam's folder, run: pip install \".[{extra}]\""
        ) from error
