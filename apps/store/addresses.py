"""A store's URL, as a backend is given it."""

import os
from dataclasses import dataclass, field
from pathlib import Path
from urllib.parse import parse_qsl

from apps.store.errors import Unavailable


@dataclass(frozen=True)
class Address:
    #: It may hold a password, so no message repeats it.
    url: str = field(repr=False)
    #: Where the files that the URL names are, unless their paths are absolute.
    folder: Path = Path()
    #: Whether to make the store if it is not there. Someone who only reads has mistyped its name.
    create: bool = True

    def __post_init__(self) -> None:
        if "\0" in self.url:
            raise Unavailable("The store's URL has a NUL character. Remove it.")

    @property
    def scheme(self) -> str:
        scheme, found, _ = self.url.partition("://")
        return scheme.lower() if found else ""

    def options(self, *known: str) -> dict[str, str]:
        """The query string. A misspelt option is refused, since it would change nothing."""
        options = dict(parse_qsl(self.url.partition("?")[2], keep_blank_values=True))
        if unknown := sorted(options.keys() - known):
            takes = ", ".join(known) or "none"
            raise Unavailable(f"{self.scheme}:// has no option {unknown[0]}. It takes: {takes}.")
        if empty := sorted(name for name, value in options.items() if not value):
            raise Unavailable(f"The store's option {empty[0]} is empty. Fill it in, or remove it.")
        return options

    def file(self, name: str | Path) -> Path:
        """As a shell reads a name: `~` is a home folder, if there is such a user."""
        return self.folder / os.path.expanduser(name)  # noqa: PTH111 (Path's raises if not)
