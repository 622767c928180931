"""One run of a sync: one change or none, and a record of how it went."""

from dataclasses import dataclass

from django.db import transaction
from django.utils import timezone
from psycopg import sql

from apps.connectors import syncs
from apps.connectors.importing import NoRecords, import_from_connector
from apps.connectors.models import Sync, SyncRun, SyncRunResult
from apps.connectors.syncs import StoredHints, binding
from apps.connectors.syncs.binding import Stopped, SyncBinding
from apps.connectors.syncs.settings import SyncSettings
from apps.console import work
from apps.core import hints
from apps.core.actions import action
from apps.core.actors import SCHEDULER, Actor, StaffRole
from apps.core.errors import Overloaded, Refusal
from apps.core.locks import try_lock
from apps.core.progress import Progress, silent
from apps.core.surfaces import Database
from apps.tables import catalog, connections, history, safeguard
from apps.tables.catalog import Table
from apps.tables.names import TableName, respell

RUNS_KEPT = 200
UNTOUCHED = "The table was left as it was."
_NEVER_EMPTIED = (
    "The API gave no records, which is often a fault, so a sync does not delete every row for it."
)


class AlreadyRunning(Overloaded):
    """Another run of the sync is under way."""


class DeletionHeld(Stopped):
    def __init__(self, table: TableName, missing: int, rows: int) -> None:
        super().__init__(
            f"The API lacks {missing:,} of the {rows:,} rows of {table}, and so many are deleted "
            "only if a person agrees."
        )
        self.missing = missing


class _Unchanged(BaseException):
    """Rolls back an import that changed nothing, so that it leaves no change and no lineage."""


@action("run a sync", role=StaffRole.MEMBER, agent=False)
def run_sync(
    sync_id: int, may_delete: int = 0, *, by: Actor, progress: Progress = silent
) -> SyncRun:
    """A run that fails is recorded, and its refusal raised.

    `may_delete` is how many rows `by` has agreed to lose, however much of the table that is.
    """
    with try_lock(f"running-sync:{sync_id}") as taken:
        if not taken:
            raise AlreadyRunning(f"Sync {sync_id} is running already. Wait for that run to end.")
        attempt = _Attempt(
            syncs.find(sync_id),
            SyncRun(sync_id=sync_id, by=by.name, background_run=work.current()),
            may_delete,
        )
        try:
            attempt.perform(by, progress)
        except Exception as error:
            attempt.fail(error)
            if isinstance(error, Refusal):
                error.args = (StoredHints.fill_in(str(error)),)
            raise
        finally:
            attempt.save()
    attempt.record.details = StoredHints.fill_in(attempt.record.details)
    return attempt.record


def run_on_schedule(sync_id: int) -> str:
    """What this says is shown to viewers and sent by e-mail, so it quotes no value."""
    try:
        return run_sync(sync_id, by=SCHEDULER).message
    except AlreadyRunning:
        return "Skipped, since it was running already."
    except Refusal:
        failed = syncs.find(sync_id).runs.latest("pk")
        raise Refusal(f"{failed.message} The sync's page, under Syncs, has more.") from None


@dataclass
class _Attempt:
    sync: Sync
    record: SyncRun
    may_delete: int
    #: The table and the change that were about to be committed.
    written: Table | None = None
    change: int | None = None

    def perform(self, by: Actor, progress: Progress) -> None:
        binding.require(self.sync, by=by)
        wanted, record = SyncSettings.of(self.sync), self.record
        try:
            with connections.inspecting(self._inspect), hints.using(StoredHints()):
                source = (wanted.connector, wanted.path, wanted.paging, wanted.import_options)
                done = import_from_connector(*source, by=by, progress=progress)
        except _Unchanged:
            record.result, record.message = SyncRunResult.UNCHANGED, "Nothing had changed."
            return
        except NoRecords:
            if wanted.delete_missing:
                raise Stopped(_NEVER_EMPTIED) from None
            record.result, record.message = SyncRunResult.UNCHANGED, "The API gave no records."
            return
        record.result, record.change = SyncRunResult.DONE, done.change
        record.added, record.changed = done.added, done.changed
        record.missing, record.deleted = done.missing, done.deleted
        kept = f" {done.missing:,} not in the reply, and kept." * (done.missing > done.deleted)
        counts = f"{done.added:,} added, {done.changed:,} changed, {done.deleted:,} deleted."
        record.message, record.details = counts + kept, "\n".join(done.notes)

    def fail(self, error: Exception) -> None:
        record = self.record
        record.result, record.message = SyncRunResult.FAILED, _for_anyone(error)
        if isinstance(error, DeletionHeld):
            record.result, record.missing = SyncRunResult.HELD, error.missing
        elif not isinstance(error, Stopped) and isinstance(error, Refusal):
            record.details = str(error).replace("\0", "").encode(errors="replace").decode()
        if self.change and _is_committed(self.change):
            record.change = self.change
            record.message = f"Change {self.change} was made, and then a later step failed."

    def save(self) -> None:
        """Unless the run was interrupted, or its sync has been removed."""
        sync, record = self.sync, self.record
        with transaction.atomic(using=Database.CONSOLE.alias):
            now = Sync.objects.select_for_update().filter(pk=sync.pk).first()
            if now is None or not record.result:
                return
            record.save()
            if now.version == sync.version:
                bound = SyncBinding.of(sync)
                bound = bound.including(self.written) if self.written and record.change else bound
                Sync.objects.filter(pk=sync.pk).update(table=sync.table, binding=bound.model_dump())
        _forget_old_runs(sync)

    def _inspect(self, change: connections.OpenChange) -> None:
        if not Sync.objects.filter(pk=self.sync.pk, version=self.sync.version).exists():
            raise Stopped("The sync was changed or removed during the run.")
        table = catalog.table(change.connection, TableName.parse(self.sync.table))
        effects = history.change(change.connection, change.id).effects
        own = {e.action: e.rows or 0 for e in effects if _is_about(e, table)}
        binding.require_written(self.sync, table, is_new="made" in own)
        if not effects:
            raise _Unchanged
        if (deleted := own.get("deleted", 0)) > self.may_delete:
            count = sql.SQL("SELECT count(*) FROM {}").format(table.name.sql)
            rows = next(change.connection.execute(count))[0] + deleted - own.get("inserted", 0)
            if safeguard.MIN_ROWS <= rows < 2 * deleted:
                raise DeletionHeld(table.name, deleted, rows)
        self.written, self.change = table, change.id


def _is_about(effect: history.Effect, table: Table) -> bool:
    return not effect.object and respell(effect.table) == str(table.name)


def _is_committed(change: int) -> bool:
    with connections.reading() as connection:
        return bool(
            connection.execute("SELECT FROM bulkhead.change WHERE id = %s", [change]).rowcount
        )


def _for_anyone(error: Exception) -> str:
    if isinstance(error, Stopped):
        return f"{error} {UNTOUCHED}"
    if isinstance(error, Refusal):
        return f"The fetch or the import failed. {UNTOUCHED}"
    return f"An unexpected {type(error).__name__} stopped it. The server's log has the details."


def _forget_old_runs(sync: Sync) -> None:
    """A run stays while it can be undone, and its details, which may quote values, no longer."""
    old = sync.runs.filter(started_at__lt=timezone.now() - connections.undo_period())
    old.exclude(details="").update(details="")
    spare = old | sync.runs.filter(change=None)
    spare.exclude(pk__in=sync.runs.values("pk")[:RUNS_KEPT]).delete()
