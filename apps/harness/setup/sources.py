"""A package's source as pi reads it: a name on npm, a Git address, or else a path."""

import os
import re
from contextlib import suppress
from pathlib import Path
from urllib.parse import unquote

from apps.harness import home

_NPM = re.compile(r"npm:\s*(?P<name>@?[^@\s]+)(@.*)?")
_GIT = re.compile(
    r"(git:\s*|(?=(https?|ssh)://))(\w*:?//)?([^/]*@)?(?P<host>[^/:@]+)(:\d+/|[:/])"
    r"(?P<path>[^@#\s]+?)(\.git)?/?([@#].*)?",
    re.IGNORECASE,
)


def identity(source: str) -> str:
    """What stays the same when a package's version or protocol changes."""
    return _remote(source) or f"local:{local_path(source)}"


def local_path(source: str, start: Path | None = None) -> Path | None:
    """None for a package that pi fetches. pi starts a relative path from its own folder."""
    if _remote(source):
        return None
    name = source.strip()
    name = unquote(name.removeprefix("file://")) if name.startswith("file://") else name
    path = (start or home.agent_dir()) / home.expand(name)
    with suppress(ValueError):  # JSON can say what no file is called.
        return Path(os.path.realpath(path))
    return path


def _remote(source: str) -> str | None:
    if npm := _NPM.fullmatch(source.rstrip()):
        return f"npm:{npm['name']}"
    if git := _GIT.fullmatch(source.strip()):
        return f"git:{git['host'].lower()}/{git['path']}"
    return None
