"""Writing a backup, while the stack serves."""

import shutil
from contextlib import suppress
from dataclasses import replace
from datetime import UTC, datetime
from itertools import count
from pathlib import Path

from apps.backups import activity, archive, ledger, retention, sections
from apps.backups.activity import Activity
from apps.backups.databases import clients, dumping
from apps.backups.ledger import Entry, Reason
from apps.backups.manifest import this_version
from apps.core.errors import Refusal
from apps.core.home import Home
from apps.core.progress import Progress, silent
from apps.core.surfaces import Account
from apps.core.terminal import warn
from apps.stack import parts, services, supervision
from apps.tables.names import respell

#: PostgreSQL stops when its disk is full. So a backup on that disk leaves half of what is free,
#: within these bounds.
MIN_RESERVE_BYTES, MAX_RESERVE_BYTES = 100 * 2**20, 2 * 2**30


def create(
    home: Home,
    reason: Reason,
    progress: Progress = silent,
    *,
    path: Path | None = None,
    pinned: bool = False,
    version: str | None = None,
) -> Entry:
    """Without a `path` it goes on the shelf. `version` is that of the data, if not of this code."""
    clients.require_running(home)
    if path:
        path = _destination(home, path)
    with activity.shown(home, Activity(title="Backing up"), progress) as progress:
        for leftover in ledger.shelf(home).glob(f".*{archive.UNFINISHED}"):
            leftover.unlink()
        entry = _write(home, path or _place_on_shelf(home), reason, version, progress)
        entry.pinned = pinned
        ledger.put(home, entry)
        retention.prune(home)
    return entry


def before_upgrade(home: Home, version: str, progress: Progress = silent) -> Entry:
    """Back up the data that release `version` left, before it is migrated."""
    supervision.start(home, [services.POSTGRES])
    for service in parts.all_services(home):
        if service.account is Account.CLICKHOUSE:
            # If it does not start, the backup says that it lacks ClickHouse.
            with suppress(Refusal):
                supervision.start(home, [replace(service, essential=True)])
    entry = create(home, Reason.UPGRADE, progress, pinned=True, version=version)
    warn(*map(str, entry.missing))
    return entry


def _write(
    home: Home, path: Path, reason: Reason, version: str | None, progress: Progress
) -> Entry:
    with archive.writing(path, progress, reserve=_reserve(home, path.parent)) as writer:
        _save_sections(home, writer, progress, before_databases=True)
        manifest = dumping.save(home, writer, version or this_version(), progress)
        _save_sections(home, writer, progress, before_databases=False)
        manifest = manifest.model_copy(update={"missing": writer.missing})
        writer.write(archive.CONFIG, home.config.as_yaml())
        writer.write(archive.MANIFEST, manifest.model_dump_json(indent=2))
    if home.config.store.url:
        writer.notes.append("The agent's store is outside console_db, so it is not in the backup.")
    return Entry(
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
    home: Home, writer: archive.Writer, progress: Progress, *, before_databases: bool
) -> None:
    for section in sections.installed():
        if section.before_databases == before_databases:
            progress(f"Saving {section.title}", 0, 0)
            with writer.section(section.title):
                section.save(home, writer)


def _destination(home: Home, given: Path) -> Path:
    path = given.resolve()
    if path.is_dir():
        raise Refusal(f"{given} is a folder. Name a file, such as {given / 'bulkhead.zip'}.")
    if path.exists():
        raise Refusal(
            f"{given} exists already, and no backup is written over. Choose another name."
        )
    if not path.parent.is_dir():
        raise Refusal(f"There is no folder {path.parent}. Make it first.")
    if path.is_relative_to(home.root) and path.parent != ledger.shelf(home):
        raise Refusal(
            f"A backup holds all internal data, so it cannot go in {path.parent}. Choose a place "
            f"outside the installation, or name no file to keep it in {ledger.shelf(home)}."
        )
    return path


def _place_on_shelf(home: Home) -> Path:
    stem = f"bulkhead-{datetime.now(UTC):%Y%m%d-%H%M%S}"
    names = (f"{stem}-{number}.zip" if number > 1 else f"{stem}.zip" for number in count(1))
    return next(path for name in names if not (path := ledger.shelf(home) / name).exists())
