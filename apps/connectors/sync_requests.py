"""Adding or changing a sync is an admin's decision."""

from hashlib import sha256
from typing import Annotated, Any

from django import db
from pydantic import BaseModel, ConfigDict, Field

from apps.connectors import actions, syncs
from apps.connectors.models import Sync
from apps.connectors.syncs import binding
from apps.connectors.syncs.binding import SyncBinding
from apps.connectors.syncs.settings import SyncSettings
from apps.console.approvals import kinds, workflow
from apps.console.approvals.models import Request
from apps.core import hints
from apps.core.actions import Confirm, action
from apps.core.actors import AGENT, SCHEDULER, Actor, StaffRole
from apps.core.errors import Outdated, Refusal
from apps.core.surfaces import Database
from apps.system.api.connectors import Connector
from apps.system.api.protocol import Surface
from apps.tables import catalog, connections
from apps.tables.catalog import Label, Table


class SyncSource(BaseModel):
    model_config = ConfigDict(frozen=True, extra="forbid", defer_build=True)

    settings: SyncSettings
    #: For a change: the sync, and the version of it that the asker saw.
    sync: Annotated[int, Field(ge=1, lt=2**63)] | None = None
    version: int | None = None


class SyncReview(SyncSource):
    binding: SyncBinding
    #: Each heading with its fact, and for a change what that was before, if it differs.
    facts: list[tuple[str, str, str]]
    #: What has stopped the sync or would, and what saving it again therefore accepts.
    accepts: list[str]


class SyncKind(kinds.RequestKind[SyncSource, SyncReview]):
    name, noun = "sync", "Sync"
    source_model, details_model = SyncSource, SyncReview
    template = "connectors/syncs/review.html"
    goes_stale = True

    def prepare(self, source: SyncSource) -> kinds.Proposal[SyncReview]:
        return self.prepare_for(source, AGENT)

    def prepare_for(self, source: SyncSource, asker: Actor) -> kinds.Proposal[SyncReview]:
        wanted, old, is_agent = source.settings, _to_change(source), asker.is_agent
        accepts = accepted_by_saving(old) if old else []
        connector, table = _look_up(wanted, old)
        for_agent = is_agent or bool(old and SyncBinding.of(old).rests_on_agent)
        review = SyncReview(
            **dict(source),
            binding=SyncBinding.to(connector, table, for_agent=for_agent),
            facts=_facts(wanted, old, connector, table),
            accepts=accepts,
        )
        gain = (
            f"The agent may not use {connector.name}. Through this sync it would have the call "
            f"made, and could read the reply in {wanted.table}, apart from masked columns."
        )
        has_console = Surface.CONSOLE in connector.surfaces
        what = sha256(f"{wanted.table} {wanted.connector} {wanted.path}".encode()).hexdigest()
        return kinds.Proposal(
            f"{'Change the sync of' if old else 'Sync'} {wanted.table} from {connector.name}",
            syncs.subject(source.sync or what),
            review,
            findings=[gain] if is_agent and Surface.AGENT not in connector.surfaces else [],
            obstacle="" if has_console else binding.needs_console(connector.name),
        )

    def apply(self, details: SyncReview, request: Request, *, by: Actor) -> str:
        with db.connections[Database.CONSOLE.alias].cursor() as cursor:
            # One save at a time, since each is checked against the other syncs.
            cursor.execute("LOCK TABLE connectors_sync IN SHARE ROW EXCLUSIVE MODE")
        wanted, shown, old = details.settings, details.binding, _to_change(details)
        now = SyncBinding.to(*_look_up(wanted, old), for_agent=shown.rests_on_agent)
        if now != shown:
            raise Outdated(
                f"{wanted.connector} or {wanted.table} has changed since request {request.pk} was "
                f"checked. Have it checked again with "
                f"{hints.command('requests check', request.pk)}."
            )
        sync = Sync(
            pk=details.sync,
            version=old.version + 1 if old else 1,
            binding=shown.model_dump(),
            request=request,
            approved_by=by.name,
            **wanted.as_fields(),
        )
        sync.save()
        return f"It is sync {sync.pk}." + " It stays paused." * syncs.is_paused(sync)

    def describe(self, details: SyncReview) -> str:
        lines = [
            f"{heading}: {fact}" + (f" (was: {was})" if was else "")
            for heading, fact, was in details.facts
        ]
        return "\n".join([*lines, *(f"Approving accepts this: {each}" for each in details.accepts)])

    def review(self, details: SyncReview) -> dict[str, Any]:
        return {"facts": details.facts}


KIND = SyncKind()


@action("add or change a sync", role=StaffRole.MEMBER)
def save_sync(
    source: SyncSource, wait: float = workflow.PATIENCE, *, by: Actor, confirm: Confirm
) -> Request:
    """An admin's request is approved at once. Anyone else's waits for one."""
    if not by.has(StaffRole.ADMIN):
        return workflow.ask(KIND, source, by=by, wait=wait)
    if (old := _to_change(source)) and (accepted := accepted_by_saving(old, by=by)):
        confirm(f"{' '.join(accepted)} Save it?")
    return workflow.ask_and_approve(KIND, source, by=by)


def accepted_by_saving(sync: Sync, *, by: Actor = SCHEDULER) -> list[str]:
    """Saving binds a sync anew, so whoever decides is told what has moved since the last time."""
    problems, bound = binding.follow(sync, by=by), SyncBinding.of(sync)
    with connections.reading() as connection:
        table = catalog.find(connection, SyncSettings.of(sync).import_options.table)
    if table and bound.is_of(table) and (gone := bound.gone_from(table)):
        problems.append(
            f"{table.name} has had {', '.join(gone)} renamed or dropped. If the sync adds a column "
            "of that name, it may be more open than the old one."
        )
    return problems


def _to_change(source: SyncSource) -> Sync | None:
    if source.sync is None:
        return None
    sync = syncs.find(source.sync)
    if source.version != sync.version:
        raise Outdated(f"Sync {sync.pk} has been changed meanwhile. Look at it, and start again.")
    return sync


def _look_up(wanted: SyncSettings, old: Sync | None) -> tuple[Connector, Table | None]:
    """What the names stand for. It calls nothing, since nobody has approved that yet."""
    connector = actions.get_connector(wanted.connector, by=SCHEDULER)
    if wanted.paging.verb not in connector.methods:
        raise Refusal(
            f"The rules of {connector.name} allow no {wanted.paging.verb}.", field="method"
        )
    with connections.reading() as connection:
        table = catalog.find(connection, wanted.import_options.table)
    if table and (table.kind != "table" or table.is_partition):
        kind = "partition" if table.is_partition else table.kind
        raise Refusal(f"{table.name} is a {kind}. Sync into a table.", field="table")
    for other in Sync.objects.exclude(pk=old.pk if old else 0):
        bound = SyncBinding.of(other)
        if (table and bound.is_of(table)) or (not bound.table_id and other.table == wanted.table):
            _require_no_clash(wanted, other)
    return connector, table


def _require_no_clash(wanted: SyncSettings, other: Sync) -> None:
    theirs, way_out = SyncSettings.of(other), "Change that sync, or choose another table."
    source = {"connector", "path", "paging"}
    if theirs.model_dump(include=source) == wanted.model_dump(include=source):
        raise Refusal(f"Sync {other.pk} fills {wanted.table} from there already. {way_out}")
    if wanted.delete_missing or other.delete_missing:
        raise Refusal(
            f"Sync {other.pk} fills {wanted.table} too, and one of the two would delete the "
            f"other's rows. {way_out}"
        )


def _facts(
    wanted: SyncSettings, old: Sync | None, connector: Connector, table: Table | None
) -> list[tuple[str, str, str]]:
    new = wanted.facts()
    before = SyncSettings.of(old).facts() if old else new
    facts = [
        (heading, new.get(heading, "None"), "" if was == new.get(heading) else was)
        for heading in new | before
        for was in [before.get(heading, "None")]
    ]
    columns = table.columns if table else []
    closed = [each.name for each in columns if each.label and each.label.is_above(Label.INTERNAL)]
    readers = (
        "Staff and the agent. A new column is masked for viewers and the agent only if it looks "
        "like personal data." + f" Masked now: {', '.join(closed)}." * bool(closed)
    )
    state = "Exists; rows with the same key are overwritten" if table else "The first run makes it"
    return [
        *facts,
        ("Connector's address", connector.url, ""),
        ("The table now", state, ""),
        ("Who can read it", readers, ""),
    ]
