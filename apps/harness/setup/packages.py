"""The `packages` of settings.json. pi installs what is listed there when it next starts."""

import os
import re
import sys
from contextlib import suppress
from pathlib import Path
from typing import Any
from urllib.parse import unquote

from apps.core.errors import NotFound, Refusal
from apps.harness import home
from apps.harness.files.edits import ConfigEdit

EXTENSION = home.PACKAGE / "extension"


def add(plan: ConfigEdit, source: str) -> None:
    """Add a package. For one that is there, change the version and keep its filters."""
    source = _absolute(source)
    if source.startswith("/") and not Path(source).exists():
        raise NotFound(f"There is no {source}. A package is npm:NAME, git:HOST/PATH or a folder.")
    packages = plan.settings["packages"] = plan.settings.get("packages") or []
    for position, entry in enumerate(packages):
        if identity(_source_of(entry)) == identity(source):
            if not source.startswith("/"):
                packages[position] = (
                    source if isinstance(entry, str) else entry | {"source": source}
                )
            return
    packages.append(source)


def remove(plan: ConfigEdit, source: str) -> None:
    """A relative path is the one that pi lists, or failing that one from this folder."""
    for unwanted in map(identity, (source, _absolute(source))):
        if drop(plan, [listed for listed in listing(plan) if identity(listed) == unwanted]):
            return
    raise NotFound(f"pi has no package {source}. `bulkhead pi package list` shows them.")


def drop(plan: ConfigEdit, sources: list[str]) -> bool:
    """Take out exactly these entries, and say if any were named."""
    if sources:
        packages = plan.settings["packages"]
        packages[:] = [entry for entry in packages if _source_of(entry) not in sources]
    return bool(sources)


def listing(plan: ConfigEdit) -> list[str]:
    return [_source_of(entry) for entry in plan.settings.get("packages") or ()]


def install_extension(plan: ConfigEdit) -> None:
    """Add the extension, in place of that of any other copy of Bulkhead."""
    drop(plan, [s for s in extensions(plan) if local_path(s) != EXTENSION])
    add(plan, str(EXTENSION))
    plan.value("extension.json")["python"] = sys.executable


def uninstall_extension(plan: ConfigEdit) -> None:
    drop(plan, extensions(plan))


def extension_reminder() -> str | None:
    """What to say to a user who turns on something that only the extension can do."""
    with suppress(Refusal):
        if not extensions(ConfigEdit()):
            return "This takes effect in pi only with the extension. Run `bulkhead pi install`."
    return None


def extensions(plan: ConfigEdit) -> list[str]:
    return [source for source in listing(plan) if Path(source).parts[-3:] == EXTENSION.parts[-3:]]


def _source_of(entry: Any) -> str:
    return str(entry if isinstance(entry, str) else entry["source"])


def _absolute(source: str) -> str:
    """pi reads a relative path from its own folder, and the user means this one."""
    if not source.strip():
        raise Refusal("Name the package: npm:NAME, git:HOST/PATH or a folder.")
    return str(local_path(source, Path.cwd()) or source)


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
