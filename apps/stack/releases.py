"""Which release an installation's data belongs to."""

from importlib import metadata
from pathlib import Path

from packaging.version import Version
from pydantic import BaseModel, ValidationError

from apps.core.errors import Refusal, describe_invalid
from apps.core.files import write_atomically
from apps.core.home import Home
from config import paths


class Upgrade(BaseModel, frozen=True):
    from_version: str
    backup: Path


class Release(BaseModel, frozen=True):
    """Every release must be able to read what every other one wrote here."""

    version: str
    #: A checkout gains migrations without a new version.
    migrations: list[str]
    #: Stays until the upgrade has been verified.
    upgrade: Upgrade | None = None

    def is_ahead_of(self, other: "Release") -> bool:
        later = Version(self.version) > Version(other.version)
        return later or not set(self.migrations) <= set(other.migrations)


def of_code() -> Release:
    apps = paths.CODE / "apps"
    files = sorted(apps.glob("**/migrations/[0-9]*.py"))
    return Release(
        version=metadata.version("bulkhead"),
        migrations=[str(path.relative_to(apps).with_suffix("")) for path in files],
    )


def of_data(home: Home) -> Release | None:
    try:
        return Release.model_validate_json(file(home).read_bytes())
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
