"""Which release the data belongs to, and upgrading it: a backup before, and `verify` after."""

from collections.abc import Callable, Iterator
from contextlib import contextmanager
from importlib import metadata
from pathlib import Path
from typing import Any

from packaging.version import Version
from pydantic import BaseModel, ValidationError

from apps.core.errors import Refusal, describe_invalid
from apps.core.files import write_atomically
from apps.core.home import Home
from apps.core.hooks import Hook
from apps.core.progress import Progress
from apps.stack.verification import verify
from config import paths

#: What `up` calls before a new release migrates the data.
BACKUP_BEFORE_UPGRADE = Hook[Callable[[Home, str, Progress], Any]]("BACKUP_BEFORE_UPGRADE")


class Upgrade(BaseModel, frozen=True):
    from_version: str
    backup: Path


class ReleaseRecord(BaseModel, frozen=True):
    """Every release must be able to read what every other one wrote here."""

    version: str
    #: A checkout gains migrations without a new version.
    migrations: list[str]
    #: Stays until the upgrade has been verified.
    upgrade: Upgrade | None = None

    def is_ahead_of(self, other: "ReleaseRecord") -> bool:
        later = Version(self.version) > Version(other.version)
        return later or not set(self.migrations) <= set(other.migrations)


def of_code() -> ReleaseRecord:
    apps = paths.CODE / "apps"
    files = sorted(apps.glob("**/migrations/[0-9]*.py"))
    return ReleaseRecord(
        version=metadata.version("bulkhead"),
        migrations=[str(path.relative_to(apps).with_suffix("")) for path in files],
    )


def of_data(home: Home) -> ReleaseRecord | None:
    try:
        return ReleaseRecord.model_validate_json(file(home).read_bytes())
    except FileNotFoundError:
        return None
    except ValidationError as error:
        raise Refusal(f"{file(home)} is not valid: {describe_invalid(error)}") from error


def refuse_newer_data(home: Home) -> None:
    data, code = of_data(home), of_code()
    if data and data.is_ahead_of(code):
        unknown = sorted(set(data.migrations) - set(code.migrations))
        lack = f", which lacks the migration {unknown[0]}" if unknown else ""
        raise Refusal(
            f"The data in {home.root} is from a newer Bulkhead ({data.version}) than this one "
            f"({code.version}{lack}), so nothing was changed. Install the newer one again, or "
            "restore a backup from before the upgrade into a new BULKHEAD_HOME."
        )


def record(home: Home, upgrade: Upgrade | None = None) -> None:
    """From now on the data is this code's."""
    release = of_code().model_copy(update={"upgrade": upgrade})
    write_atomically(file(home), release.model_dump_json(indent=2))


def file(home: Home) -> Path:
    return home.root / "release.json"


def upgrade_is_due(home: Home) -> bool:
    data = of_data(home)
    return data is not None and of_code().is_ahead_of(data)


@contextmanager
def upgrading(home: Home, progress: Progress) -> Iterator[Upgrade | None]:
    """Surround provisioning. An upgrade that failed is taken up again, with its first backup."""
    data = of_data(home)
    upgrade = data.upgrade if data else None
    if data and upgrade_is_due(home):
        (back_up,) = BACKUP_BEFORE_UPGRADE
        backup = back_up(home, data.version, progress)
        upgrade = upgrade or Upgrade(from_version=data.version, backup=backup.path)
        # Before migrating, so that the old release refuses data that is half migrated.
        record(home, upgrade)
    try:
        yield upgrade
    except Refusal as refusal:
        if upgrade is None:
            raise
        raise _unfinished(upgrade, str(refusal)) from refusal


def finish_upgrade(home: Home, upgrade: Upgrade, progress: Progress) -> None:
    progress("Verifying", 0, 0)
    if failed := [f"{each.name}: {each.detail}" for each in verify(home).checks if not each.ok]:
        raise _unfinished(upgrade, "\n".join(["It is running, but `verify` failed.", *failed]))
    record(home)


def _unfinished(upgrade: Upgrade, cause: str) -> Refusal:
    return Refusal(
        f"The upgrade is not finished. {cause}\nPut that right and run `bulkhead up` again, or "
        f"go back to {upgrade.from_version} by restoring {upgrade.backup} with that release."
    )
