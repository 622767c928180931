"""Syncs: imports from a connector that run on a schedule. Here they are found, paused and removed.

`settings` is what a person chooses, `binding` holds a sync to what was approved, and `running`
does a run. `sync_requests` saves one.
"""

import re
from datetime import datetime

from django.db import transaction

from apps.connectors.models import Sync, SyncRun
from apps.console import jobs
from apps.console.approvals import workflow
from apps.core import hints
from apps.core.actions import Confirm, action
from apps.core.actors import Actor, StaffRole
from apps.core.errors import NotFound
from apps.core.surfaces import Database
from apps.tables.masks import reading

_MARK = re.compile("\ue000(option|command)\ue001([^\ue000]*)\ue000")


class StoredHints(hints.Hints):
    """A run's details are stored, and read later on any edge. So a hint is stored as a mark."""

    def option(self, name: str, value: object = None) -> str:
        # A sync's own time zone is that of its schedule.
        name = "data_timezone" if name == "timezone" else name
        return self._mark("option", name, *[value] * (value is not None))

    def command(self, name: str, *arguments: object) -> str:
        return self._mark("command", name, *[" ".join(map(str, arguments))] * bool(arguments))

    @staticmethod
    def _mark(*parts: object) -> str:
        return "\ue000" + "\ue001".join(map(str, parts)) + "\ue000"

    @staticmethod
    def fill_in(text: str) -> str:
        """In the terms of the edge that is reading."""
        return _MARK.sub(lambda mark: getattr(hints, mark[1])(*mark[2].split("\ue001", 1)), text)


def find(sync_id: int) -> Sync:
    if sync := Sync.objects.filter(pk=sync_id).first():
        return sync
    raise NotFound(
        f"There is no sync {sync_id}. {hints.command('sync list')} shows those there are."
    )


def sees_details(by: Actor) -> bool:
    """A run's details may quote values, so they are for those from whom no column is masked."""
    return not (by.is_agent or reading.is_needed(by))


@action("see a sync's runs")
def list_sync_runs(sync_id: int, limit: int | None = None, *, by: Actor) -> list[SyncRun]:
    """The newest first. Their details are blank if `by` may not see them."""
    runs, is_shown = find(sync_id).runs.all(), sees_details(by)
    found = list((runs if is_shown else runs.defer("details"))[:limit])
    for run in found:
        run.details = StoredHints.fill_in(run.details) if is_shown else ""
    return found


def is_paused(sync: Sync) -> bool:
    return not jobs.is_on(sync.job_key)


def next_runs(sync: Sync) -> list[datetime]:
    return [] if is_paused(sync) else sync.next_runs()


@action("pause a sync", role=StaffRole.MEMBER, agent=False)
def pause_sync(sync_id: int, *, by: Actor) -> Sync:
    sync = find(sync_id)
    jobs.record_switch(sync.job_key, on=False, by=by)
    return sync


@action("resume a sync", role=StaffRole.ADMIN, agent=False)
def resume_sync(sync_id: int, *, by: Actor) -> Sync:
    sync = find(sync_id)
    jobs.record_switch(sync.job_key, on=True, by=by)
    return sync


@action("remove a sync", role=StaffRole.ADMIN, agent=False)
def remove_sync(sync_id: int, *, by: Actor, confirm: Confirm) -> Sync:
    """Its runs can still be undone."""
    sync = find(sync_id)
    confirm(
        f"Remove the sync of {sync.table} from {sync.connector}? Its list of runs goes too, and "
        "the table stays.",
        sync.version,
    )
    with transaction.atomic(using=Database.CONSOLE.alias):
        workflow.withdraw(subject(sync_id), f"{by.name} removed the sync.", by=by)
        Sync.objects.filter(pk=sync_id).delete()
    return sync


def subject(sync: int | str) -> str:
    """Of the requests about a sync, by its id. One that is yet to be added goes by a hash."""
    return f"sync:{sync}"


def pause_after_undo(change: int, *, by: Actor) -> str | None:
    """Or the next run would do the same again. The agent cannot undo a run."""
    sync = None if by.is_agent else Sync.objects.filter(runs__change=change).first()
    if sync is None or is_paused(sync):
        return None
    pause_sync(sync.pk, by=by)
    return f"{sync} is paused, or its next run would do this again. An admin can resume it."
