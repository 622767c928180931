"""Making, checking and restoring backups. It all runs as the operator, and uses no model."""

import os
import shutil
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager, suppress
from dataclasses import dataclass, replace
from datetime import UTC, datetime
from itertools import count
from pathlib import Path

import yaml

from apps.backups import archive, records, retention, sections
from apps.backups.archive import ArchiveReader, MissingSection, this_version
from apps.backups.databases import clients, dump, load, scratch
from apps.backups.records import BackupReason, BackupRecord, FileState, ListedBackup
from apps.core import hints
from apps.core.actions import action
from apps.core.actors import OPERATOR, Actor, StaffRole
from apps.core.configuration import Configuration
from apps.core.errors import InvalidInput, NotFound, Refusal
from apps.core.home import Home
from apps.core.progress import Progress, silent
from apps.core.surfaces import Account, Database, Role
from apps.core.terminal import warn
from apps.stack import layout, lifecycle, parts, preflight, provisioning, services, supervision
from apps.stack.drift import repair
from apps.tables.names import TableName, respell

#: PostgreSQL stops when its disk is full. So a backup on that disk leaves half of what is free,
#: within these bounds.
MIN_RESERVE_BYTES, MAX_RESERVE_BYTES = 100 * 2**20, 2 * 2**30
_REPLACED = "Its file has been replaced by another backup."
#: What opens data without a login: the command that ends one, and the names of those that work.
_REVOCABLE = {
    "tokens": ("token revoke", "SELECT name FROM bulkhead.live_tokens() ORDER BY name"),
    "addresses for spreadsheets": (
        "spreadsheet revoke",
        "SELECT format('%s (%s)', id, title) FROM public.spreadsheets_spreadsheetaddress "
        "WHERE revoked_at IS NULL AND expires_at > now() ORDER BY id",
    ),
}


@dataclass(frozen=True)
class CheckedBackup:
    ok: bool
    path: Path
    tables: int
    rows: int
    problems: list[str]
    notes: list[str]
    #: What was never in it.
    missing: list[MissingSection]


@dataclass(frozen=True)
class RestoredInstallation:
    home: Path
    #: When the backup was made.
    created_at: datetime
    version: str
    tables: int
    rows: int
    problems: list[str]
    notes: list[str]
    #: What was never in the backup.
    missing: list[MissingSection]


@action("make a backup", role=StaffRole.ADMIN, agent=False)
def create_backup(
    file: Path | None = None,
    pin: bool = False,
    *,
    by: Actor,
    home: Home,
    progress: Progress = silent,
    reason: BackupReason = BackupReason.COMMAND,
    version: str | None = None,
) -> BackupRecord:
    """Without a `file` it goes in the installation's folder. `version` is that of the data."""
    home.require_running()
    path = file and _destination(home, file)
    with archive.errors_as_refusals(), records.lock(home):
        for leftover in records.archive_folder(home).glob(f".*{archive.UNFINISHED}"):
            leftover.unlink()
        backup = _write(home, path or _new_path(home), reason, version, progress)
        backup.pinned = pin
        records.save(home, backup)
        retention.prune(home)
    return backup


@action("check a backup", role=StaffRole.ADMIN, agent=False)
def check_backup(
    file: Path | None = None, *, by: Actor, home: Home, progress: Progress = silent
) -> CheckedBackup:
    """Restore it, or the latest, into a scratch cluster, and compare that with what was saved."""
    path = records.locate(home, file) if file else _latest(home)
    with archive.errors_as_refusals(), records.lock(home), ExitStack() as held:
        try:
            reader = held.enter_context(archive.reading(path, progress))
        except Refusal as refusal:
            _record_check(home, path, [str(refusal)])
            raise
        with scratch.running(home, reader.manifest, progress) as cluster:
            found = load.load_all(cluster, reader, progress)
        saved = reader.manifest
        _record_check(home, path, found.problems, saved.created_at)
    counts = saved.table_count, saved.row_count
    return CheckedBackup(
        not found.problems, path, *counts, found.problems, found.notes, saved.missing
    )


@action("restore an installation", role=StaffRole.OWNER, agent=False)
def restore_installation(
    file: Path, partial: bool = False, *, by: Actor, home: Home, progress: Progress = silent
) -> RestoredInstallation:
    """With `partial`, the installation is kept even if something in an app did not come back."""
    records.refuse_unfinished_restore(home)
    if home.exists:
        raise Refusal(
            f"{home.root} holds an installation, and a backup is never restored over one. Set "
            "BULKHEAD_HOME to a new folder, or restore one table beside the live one with "
            f"{hints.option('table')}."
        )
    preflight.check_machine(home)
    with (
        archive.errors_as_refusals(),
        archive.reading(file, progress) as reader,
        _new_installation(home.root, _configuration(home, reader)) as home,
    ):
        with scratch.running(home, reader.manifest, progress, keep=True) as cluster:
            found = load.load_all(cluster, reader, progress)
            if found.problems and not partial:
                raise Refusal(
                    "Nothing was restored, because not everything came back as it was saved. "
                    f"Add {hints.option('partial')} to restore the rest.\n"
                    + "\n".join(found.problems)
                )
        _finish_restore(home, reader, progress)
        notes = [*found.notes, *_revived(home)]
    saved = reader.manifest
    counts = saved.table_count, saved.row_count
    return RestoredInstallation(
        home.root,
        saved.created_at,
        saved.version,
        *counts,
        found.problems,
        notes,
        saved.missing,
    )


@action("list the backups", role=StaffRole.ADMIN, agent=False)
def list_backups(table: str | None = None, *, by: Actor, home: Home) -> list[ListedBackup]:
    """The newest first: all of them, or those that hold `table`."""
    name = None if table is None else TableName.parse(table)
    return [each for each in records.listing(home) if name is None or each.holds(name)]


@action("pin or unpin a backup", role=StaffRole.ADMIN, agent=False)
def pin_backup(file: Path, pinned: bool, *, by: Actor, home: Home) -> BackupRecord:
    """One that is no longer pinned may go when the next backup is made."""
    with records.lock(home):
        backup = records.find(home, file)
        backup.pinned = pinned
        records.save(home, backup)
    return backup


def before_upgrade(home: Home, version: str, progress: Progress = silent) -> BackupRecord:
    """Back up the data that release `version` left, before it is migrated."""
    supervision.start(home, [services.POSTGRES])
    for service in parts.all_services(home):
        if service.account is Account.CLICKHOUSE:
            # If it does not start, the backup says that it lacks ClickHouse.
            with suppress(Refusal):
                supervision.start(home, [replace(service, essential=True)])
    backup = create_backup(
        pin=True,
        by=OPERATOR,
        home=home,
        progress=progress,
        reason=BackupReason.UPGRADE,
        version=version,
    )
    warn(*map(str, backup.missing))
    return backup


def is_undamaged(home: Home, number: int) -> bool:
    """Whether its file is still the one that was written. If not, it has failed its check."""
    entry = records.numbered(home, number)
    if records.file_state(entry) is not FileState.PRESENT:
        return False
    try:
        with archive.errors_as_refusals(), archive.reading(entry.path, silent) as reader:
            if reader.manifest.created_at == entry.created_at:
                return True
        problem = _REPLACED
    except Refusal as refusal:
        problem = str(refusal)
    with records.lock(home):
        _record_check(home, entry.path, [problem])
    return False


def _write(
    home: Home, path: Path, reason: BackupReason, version: str | None, progress: Progress
) -> BackupRecord:
    with archive.writing(path, progress, reserve=_reserve(home, path.parent)) as writer:
        _save_sections(home, writer, progress, before_databases=True)
        manifest = dump.save(home, writer, version or this_version(), progress)
        _save_sections(home, writer, progress, before_databases=False)
        manifest = manifest.model_copy(update={"missing": writer.missing})
        writer.write(archive.CONFIG, home.config.as_yaml())
        writer.write(archive.MANIFEST, manifest.model_dump_json(indent=2))
    if home.config.store.url:
        writer.notes.append("The agent's store is outside console_db, so it is not in the backup.")
    return BackupRecord(
        path=path,
        created_at=manifest.created_at,
        reason=reason,
        bytes=path.stat().st_size,
        tables=manifest.table_count,
        rows=manifest.row_count,
        notes=writer.notes,
        app_tables=[respell(name) for name in manifest.apps.tables],
        trash=manifest.apps.trash,
        missing=manifest.missing,
    )


def _reserve(home: Home, folder: Path) -> int:
    if folder.stat().st_dev != home.pg_data.stat().st_dev:
        return 0
    return max(MIN_RESERVE_BYTES, min(shutil.disk_usage(folder).free // 2, MAX_RESERVE_BYTES))


def _save_sections(
    home: Home, writer: archive.ArchiveWriter, progress: Progress, *, before_databases: bool
) -> None:
    for section in sections.installed():
        if section.before_databases == before_databases:
            progress(f"Saving {section.title}", 0, 0)
            with writer.section(section.title):
                section.save(home, writer)


def _destination(home: Home, given: Path) -> Path:
    path = given.resolve()
    if path.is_dir():
        raise InvalidInput(f"{given} is a folder. Name a file, such as {given / 'bulkhead.zip'}.")
    if path.exists():
        raise InvalidInput(
            f"{given} exists already, and no backup is written over. Choose another name."
        )
    if not path.parent.is_dir():
        raise InvalidInput(f"There is no folder {path.parent}. Make it first.")
    folder = records.archive_folder(home)
    if path.is_relative_to(home.root) and path.parent != folder:
        raise InvalidInput(
            f"A backup holds all internal data, so it cannot go in {path.parent}. Choose a place "
            f"outside the installation, or name no file to keep it in {folder}."
        )
    return path


def _new_path(home: Home) -> Path:
    stem = f"bulkhead-{datetime.now(UTC):%Y%m%d-%H%M%S}"
    names = (f"{stem}-{number}.zip" if number > 1 else f"{stem}.zip" for number in count(1))
    return next(
        path for name in names if not (path := records.archive_folder(home) / name).exists()
    )


def _latest(home: Home) -> Path:
    for entry in records.load(home):
        if entry.path.exists():
            return entry.path
    raise NotFound(f"There is no backup to check. Make one with {hints.command('backup create')}.")


def _record_check(
    home: Home, path: Path, problems: list[str], made: datetime | None = None
) -> None:
    """`made` is when the file says that it was made, if it could be read."""
    for entry in records.load(home):
        if entry.path == path and path.exists():
            entry.checked_at = datetime.now(UTC)
            entry.problems = problems if made in (None, entry.created_at) else [_REPLACED]
            records.save(home, entry)


def _configuration(home: Home, reader: ArchiveReader) -> Configuration:
    """The mode follows who restores it, as it does who first runs `up`."""
    # These name units, ports and files that the original installation may still be using.
    here = {"mode": home.config.mode, "tls": None, "systemd": None, "site_replica": None}
    with reader.member(archive.CONFIG) as saved:
        return Configuration.model_validate(yaml.safe_load(saved) | here)


def _finish_restore(home: Home, reader: ArchiveReader, progress: Progress) -> None:
    for section in sections.installed():
        progress(f"Restoring {section.title}", 0, 0)
        section.restore_files(home, reader)
    progress("Migrating, and granting privileges", 0, 0)
    provisioning.provision(home)
    for section in sections.installed():
        section.restore_data(home, reader)
    # The original's backups and checks say nothing of this installation, so its own are due.
    with clients.connect(home, Database.CONSOLE, Role.OWNER) as owner:
        owner.execute("DELETE FROM public.console_run WHERE job ~ '^(backup|verify)'")


def _revived(home: Home) -> list[str]:
    """A backup cannot know what was revoked after it was made, so the operator must look."""
    notes = []
    with clients.connect(home, Database.CONSOLE, Role.OWNER) as owner:
        for what, (command, query) in _REVOCABLE.items():
            if names := ", ".join(name for (name,) in owner.execute(query)):
                notes.append(
                    f"These {what} work, even if they were revoked after the backup was made: "
                    f"{names}. End one again with {hints.command(command)}."
                )
    return notes


@contextmanager
def _new_installation(root: Path, config: Configuration) -> Iterator[Home]:
    """It is left stopped, or else removed."""
    before = set(root.iterdir()) if root.exists() else None
    home = lifecycle.create(root, config)
    try:
        records.restore_marker(home).write_text(str(os.getpid()))
        if home.isolated:
            layout.provision_users()
        repair(parts.folder_drift(home))
        try:
            yield home
        finally:
            supervision.stop(home)
    except BaseException:
        for path in {root} if before is None else set(root.iterdir()) - before:
            shutil.rmtree(path) if path.is_dir() else path.unlink()
        raise
    records.restore_marker(home).unlink()
