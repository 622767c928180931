"""Restoring the app schemas and the trash, through the narrow login."""

import re
import tempfile
from collections.abc import Iterable

from apps.backups.archive import Reader
from apps.backups.databases import clients
from apps.backups.databases.scratch import Scratch
from apps.core.surfaces import Database, Role
from apps.stack import programs

_ENTRY = re.compile(r"^(\d+); (\d+ \d+) (.*)", re.MULTILINE)
# An error's first line and its statement's. The lines between them quote rows.
_ERROR = re.compile(
    r"^pg_restore: error: (?:could not execute query: ERROR: +)?(.*)"
    r"(?:\n(?!pg_restore|Command was).*)*"
    r"(?:\nCommand was: (.*))?",
    re.MULTILINE,
)
_SOME_FAILED = 1


class AppDump:
    def __init__(self, scratch: Scratch, archive: Reader) -> None:
        self._scratch, self._archive = scratch, archive
        command = (programs.postgres_folder(scratch) / "pg_restore", "--list")
        listing = archive.feed(clients.APPS_DUMP, command).stdout
        reserved = set(archive.manifest.apps.reserved)
        self._titles = {
            number: title
            for number, key, title in _ENTRY.findall(listing)
            if key not in reserved and not title.startswith("COMMENT - EXTENSION")
        }

    def restore(self, section: str, titles: Iterable[str] = ("",)) -> list[str]:
        """Restore the entries whose titles start so. Go on past what fails, and say what did."""
        starts = tuple(titles)
        with tempfile.NamedTemporaryFile("w") as chosen:
            chosen.writelines(
                f"{number};\n" for number, title in self._titles.items() if title.startswith(starts)
            )
            chosen.flush()
            options = (*clients.RESTORING, f"--use-list={chosen.name}", f"--section={section}")
            command = clients.command(
                self._scratch, "pg_restore", Database.CONSOLE, Role.STAFF, *options
            )
            said = self._archive.feed(clients.APPS_DUMP, command, fine=(0, _SOME_FAILED)).stderr
        return [", in ".join(filter(None, error)) for error in _ERROR.findall(said)]
