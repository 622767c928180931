"""Syncs: imports from a connector that run on a schedule. Here they are found, paused and removed.

`settings` is what a person chooses, `binding` holds a sync to what was approved, and `running`
does a run. `sync_requests` saves one.
"""

from datetime import datetime

from apps.connectors.models import Sync, SyncRun
from apps.console import jobs
from apps.core.actors import Actor, StaffRole
from apps.core.errors import NotFound
from apps.tables.masks import reading


def find(sync_id: int) -> Sync:
    if sync := Sync.objects.filter(pk=sync_id).first():
        return sync
    raise NotFound(f"There is no sync {sync_id}. `bulkhead sync list` shows those there are.")


def sees_details(by: Actor) -> bool:
    """A run's details may quote values, so they are for those from whom no column is masked."""
    return not (by.is_agent or reading.is_needed(by))


def runs(sync: Sync, *, by: Actor, limit: int | None = None) -> list[SyncRun]:
    """The newest first. Their details are blank if `by` may not see them."""
    if sees_details(by):
        return list(sync.runs.all()[:limit])
    found = list(sync.runs.defer("details")[:limit])
    for run in found:
        run.details = ""
    return found


def is_paused(sync: Sync) -> bool:
    return not jobs.is_on(sync.job_key)


def next_runs(sync: Sync) -> list[datetime]:
    return [] if is_paused(sync) else sync.next_runs()


def pause(sync: Sync, *, by: Actor) -> None:
    by.require(StaffRole.MEMBER, "pause a sync")
    jobs.record_switch(sync.job_key, on=False, by=by)


def resume(sync: Sync, *, by: Actor) -> None:
    by.require(StaffRole.ADMIN, "resume a sync")
    jobs.record_switch(sync.job_key, on=True, by=by)


def remove(sync: Sync, *, by: Actor) -> None:
    """Its table stays, and its runs can still be undone."""
    by.require(StaffRole.ADMIN, "remove a sync")
    sync.delete()


def pause_after_undo(change: int, *, by: Actor) -> str | None:
    """Or the next run would do the same again. The agent cannot undo a run."""
    sync = None if by.is_agent else Sync.objects.filter(runs__change=change).first()
    if sync is None or is_paused(sync):
        return None
    pause(sync, by=by)
    return f"{sync} is paused, or its next run would do this again. An admin can resume it."
