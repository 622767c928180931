"""Making a new installation from a backup."""

import os
import shutil
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from datetime import datetime
from pathlib import Path

import yaml

from apps.backups import activity, archive, sections
from apps.backups.archive import Reader
from apps.backups.databases import clients, loading, scratch
from apps.backups.manifest import Missing
from apps.core.configuration import Configuration
from apps.core.errors import Refusal
from apps.core.home import Home
from apps.core.progress import Progress, silent
from apps.core.surfaces import Database, Role
from apps.stack import layout, lifecycle, parts, preflight, provisioning, supervision
from apps.stack.drift import repair


@dataclass(frozen=True)
class Restored:
    home: Path
    #: When the backup was made.
    created_at: datetime
    version: str
    tables: int
    rows: int
    problems: list[str]
    notes: list[str]
    #: What was never in the backup.
    missing: list[Missing]


def restore(
    home: Home, path: Path, progress: Progress = silent, *, partial: bool = False
) -> Restored:
    """With `partial`, the installation is kept even if something in an app did not come back."""
    refuse_unfinished(home)
    if home.exists:
        raise Refusal(
            f"{home.root} holds an installation, and a backup is never restored over one. Set "
            "BULKHEAD_HOME to a new folder, or restore one table beside the live one with --table."
        )
    preflight.check_machine(home)
    with (
        activity.refusing(),
        archive.reading(path, progress) as reader,
        _new_installation(home.root, _configuration(home, reader)) as home,
    ):
        with scratch.running(home, reader.manifest, progress, keep=True) as cluster:
            found = loading.load_all(cluster, reader, progress)
            if found.problems and not partial:
                raise Refusal(
                    "Nothing was restored, because not everything came back as it was saved. "
                    "Add --partial to restore the rest.\n" + "\n".join(found.problems)
                )
        _finish(home, reader, progress)
    saved = reader.manifest
    counts = saved.table_count, saved.row_count
    return Restored(
        home.root,
        saved.created_at,
        saved.version,
        *counts,
        found.problems,
        found.notes,
        saved.missing,
    )


def refuse_unfinished(home: Home) -> None:
    """What a restore left when it was killed must not pass for an installation."""
    if _marker(home).exists() and _marker(home).read_text() != str(os.getpid()):
        raise Refusal(
            f"A restore into {home.root} has not finished. If it was stopped, run `bulkhead down`, "
            "delete that folder and restore again."
        )


def _configuration(home: Home, reader: Reader) -> Configuration:
    """The mode follows who restores it, as it does who first runs `up`."""
    # These name units, ports and files that the original installation may still be using.
    here = {"mode": home.config.mode, "tls": None, "systemd": None, "site_replica": None}
    with reader.member(archive.CONFIG) as saved:
        return Configuration.model_validate(yaml.safe_load(saved) | here)


def _finish(home: Home, reader: Reader, progress: Progress) -> None:
    for section in sections.installed():
        progress(f"Restoring {section.title}", 0, 0)
        section.restore_files(home, reader)
    progress("Migrating, and granting privileges", 0, 0)
    provisioning.provision(home)
    for section in sections.installed():
        section.restore_data(home, reader)
    # The original's backups and checks say nothing of this installation, so its own are due.
    with clients.connect(home, Database.CONSOLE, Role.OWNER) as owner:
        owner.execute("DELETE FROM public.console_run WHERE job IN ('backup', 'verify')")


@contextmanager
def _new_installation(root: Path, config: Configuration) -> Iterator[Home]:
    """It is left stopped, or else removed."""
    before = set(root.iterdir()) if root.exists() else None
    home = lifecycle.create(root, config)
    try:
        _marker(home).write_text(str(os.getpid()))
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
    _marker(home).unlink()


def _marker(home: Home) -> Path:
    return home.root / ".restoring"
