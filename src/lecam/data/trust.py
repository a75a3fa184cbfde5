"""The classes of their own that a user allows a saved result to use."""

import pkgutil
from collections.abc import Iterable
from typing import Any

from lecam.errors import InputError


def qualified_name(kind: Any) -> str:
    """The module and name of a class or function."""
    return f"{kind.__module__}.{kind.__name__}"


class Trusted:
    """Classes, given themselves or by qualified name. Nothing else is ever imported for a saved result."""

    def __init__(self, entries: Iterable[Any] = ()) -> None:
        entries = [entries] if isinstance(entries, str | type) else entries
        self.entries = {entry if isinstance(entry, str) else qualified_name(entry): entry for entry in entries}

    def require(self, names: Iterable[str]) -> None:
        """Refuse unless all of the names are trusted."""
        if unknown := sorted(set(names) - self.entries.keys()):
            raise InputError(
                f"This result uses code that is not lecam's own. If you trust it, load it with trusted={unknown} "
                "(on the command line, --trust NAME for each)."
            )

    def find(self, name: str) -> Any:
        """The trusted class of this name."""
        self.require([name])
        try:
            return pkgutil.resolve_name(name) if isinstance(self.entries[name], str) else self.entries[name]
        except (ImportError, AttributeError, ValueError) as error:
            raise InputError(f"The trusted class {name} cannot be imported: {error}") from error
