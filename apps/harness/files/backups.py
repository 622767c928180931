"""Whole copies of the files as they were before each change."""

import shutil
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path
from typing import Required

from apps.core.errors import NotFound, Refusal
from apps.core.files import sync_folder, write_atomically
from apps.harness import home
from apps.harness.files import documents, jsonc, schema, state
from apps.harness.files.documents import PRIVATE, FileChange
from apps.harness.files.validation import Name, record

KEPT = 10
_SHAPE = record(
    createdAt=Required[Name], files=Required[list[Name]], absent=list[Name], pinned=bool
)


@dataclass(frozen=True)
class ConfigBackup:
    id: str
    created_at: str
    pinned: bool
    files: list[str]
    absent: list[str]  #: The files that the change went on to create.
    reason: str


def unused_id() -> str:
    moment = state.now().replace(":", "-").replace(".", "-")
    return next(name for n in range(1000) if not _folder(name := f"{moment}-{n:03}").exists())


def create(backup_id: str, changes: list[FileChange], reason: str) -> None:
    folder = home.make_state_dir("backups", backup_id)
    folder.parent.chmod(0o700)
    for change in changes:
        if change.before is not None:
            write_atomically(folder / change.name, change.before, mode=PRIVATE)
    # Written last, because a folder without it is not a backup.
    description = {
        "id": backup_id,
        "createdAt": state.now(),
        "pinned": False,
        "files": [change.name for change in changes if change.before is not None],
        "absent": [change.name for change in changes if change.before is None],
        "reason": reason,
    }
    state.write(folder / "backup.json", description)
    sync_folder(folder.parent)


def listing() -> list[ConfigBackup]:
    """Newest first. A folder that cannot be read as a backup is neither listed nor pruned."""
    found = []
    for path in (home.state_dir() / "backups").glob("*/backup.json"):
        with suppress(Refusal):
            saved = state.read_json(path, _SHAPE)
            found.append(
                ConfigBackup(
                    id=path.parent.name,
                    created_at=saved["createdAt"],
                    pinned=saved.get("pinned", False),
                    files=saved["files"],
                    absent=saved.get("absent", []),
                    reason=str(saved.get("reason", "")),
                )
            )
    return sorted(found, key=lambda backup: (backup.created_at, backup.id), reverse=True)


def find(backup_id: str) -> ConfigBackup:
    for backup in listing():
        if backup_id in (backup.id, "latest"):
            return backup
    raise NotFound(f"There is no backup {backup_id}. `bulkhead pi backup list` shows them.")


def restoring(backup: ConfigBackup) -> list[FileChange]:
    """The changes that would bring the backup's files back, byte for byte."""
    changes = []
    for name in (*backup.files, *backup.absent):
        if name not in schema.TYPES and name not in state.TYPES:
            raise Refusal(f"Backup {backup.id} names {name}, which the harness does not manage.")
        copy = _folder(backup.id) / name
        text = jsonc.read_text(copy)
        if text is None and name in backup.files:
            raise Refusal(f"Backup {backup.id} has lost its {name}. Choose another backup.")
        documents.parse(name, text, copy)
        changes.append(FileChange.of(documents.ConfigFile(name), text))
    return [change for change in changes if change.before != change.after]


def pin(backup: ConfigBackup, pinned: bool) -> None:
    path = _folder(backup.id) / "backup.json"
    with home.exclusively():
        state.write(path, state.read_json(path, _SHAPE) | {"pinned": pinned})


def delete(backup_id: str) -> None:
    with suppress(FileNotFoundError):
        (_folder(backup_id) / "backup.json").unlink(missing_ok=True)
        shutil.rmtree(_folder(backup_id))


def prune(newest_id: str) -> None:
    """The newest is named, so that a clock that was set back cannot make it look the oldest."""
    others = [backup for backup in listing() if not backup.pinned and backup.id != newest_id]
    for backup in others[KEPT - 1 :]:
        delete(backup.id)


def _folder(backup_id: str) -> Path:
    return home.state_dir() / "backups" / backup_id
