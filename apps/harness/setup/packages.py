"""The `packages` of settings.json. pi installs what is listed there when it next starts."""

import sys
from contextlib import suppress
from pathlib import Path
from typing import Any

from apps.core.errors import NotFound, Refusal
from apps.harness import home
from apps.harness.files.plan import Plan
from apps.harness.setup.sources import identity, local_path

EXTENSION = home.PACKAGE / "extension"


def add(plan: Plan, source: str) -> None:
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


def remove(plan: Plan, source: str) -> None:
    """A relative path is the one that pi lists, or failing that one from this folder."""
    for unwanted in map(identity, (source, _absolute(source))):
        if drop(plan, [listed for listed in listing(plan) if identity(listed) == unwanted]):
            return
    raise NotFound(f"pi has no package {source}. `bulkhead pi package list` shows them.")


def drop(plan: Plan, sources: list[str]) -> bool:
    """Take out exactly these entries, and say if any were named."""
    if sources:
        packages = plan.settings["packages"]
        packages[:] = [entry for entry in packages if _source_of(entry) not in sources]
    return bool(sources)


def listing(plan: Plan) -> list[str]:
    return [_source_of(entry) for entry in plan.settings.get("packages") or ()]


def install_extension(plan: Plan) -> None:
    """Add the extension, in place of that of any other copy of Bulkhead."""
    drop(plan, [s for s in extensions(plan) if local_path(s) != EXTENSION])
    add(plan, str(EXTENSION))
    plan.value("extension.json")["python"] = sys.executable


def uninstall_extension(plan: Plan) -> None:
    drop(plan, extensions(plan))


def extension_reminder() -> str | None:
    """What to say to a user who turns on something that only the extension can do."""
    with suppress(Refusal):
        if not extensions(Plan()):
            return "This takes effect in pi only with the extension. Run `bulkhead pi install`."
    return None


def extensions(plan: Plan) -> list[str]:
    return [source for source in listing(plan) if Path(source).parts[-3:] == EXTENSION.parts[-3:]]


def _source_of(entry: Any) -> str:
    return str(entry if isinstance(entry, str) else entry["source"])


def _absolute(source: str) -> str:
    """pi reads a relative path from its own folder, and the user means this one."""
    if not source.strip():
        raise Refusal("Name the package: npm:NAME, git:HOST/PATH or a folder.")
    return str(local_path(source, Path.cwd()) or source)
