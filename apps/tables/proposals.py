"""Proposals: a change of app tables that waits in the inbox with its diff.

The Console tries the proposed operation with its proposer's rights, and rolls it back. Approval
runs it again, and commits only if it does the same.
"""

import base64
import zlib
from collections.abc import Callable, Sequence
from contextlib import redirect_stdout
from dataclasses import dataclass, replace
from functools import partial
from io import BytesIO, StringIO
from typing import Annotated, Any, BinaryIO, Literal, Self

from django.conf import settings
from django.utils import timezone
from django.utils.crypto import salted_hmac
from pydantic import BaseModel, ConfigDict, Field

from apps.console.approvals import kinds, workflow
from apps.console.approvals.models import Request
from apps.core import hints, postgres
from apps.core.actions import action
from apps.core.actors import AGENT, OPERATOR, Actor, StaffRole
from apps.core.errors import Outdated, Refusal
from apps.core.surfaces import Database, Role
from apps.core.terminal import cell_text
from apps.tables import (
    catalog,
    connections,
    diffs,
    history,
    importing,
    labels,
    masks,
    queries,
    rises,
    safeguard,
    schema_files,
    screening,
    trash,
)
from apps.tables import undo as undoing
from apps.tables.catalog import Label
from apps.tables.diffs import Diff, TableDiff
from apps.tables.diffs.terminal import draw
from apps.tables.masks import Mask
from apps.tables.masks.reading import mask_of
from apps.tables.names import ColumnName, TableName, parse_app

MAX_SECONDS = 600
#: Of a file, as it is and compressed. A request holds 32 million characters.
MAX_FILE_BYTES, MAX_PACKED_BYTES = 200_000_000, 20_000_000
#: Of each table, and of each value and the statement. The digest covers all the rest too.
SHOWN_ROWS, SHOWN_CHARACTERS, STATEMENT_CHARACTERS = 50, 2_000, 100_000

_READERS = (OPERATOR, masks.ANY_MEMBER, masks.ANY_VIEWER)
_LAST_COLUMN = "SELECT coalesce(max(id), 0) FROM bulkhead.attribute"
_APPLIED = """
    SELECT id FROM bulkhead.approval JOIN bulkhead.change ON id = change_id WHERE request = %s
"""
_APPLYING = """
    INSERT INTO bulkhead.approval (request, change_id, approved_by) VALUES (%s, %s, %s)
    ON CONFLICT (request) DO UPDATE
    SET change_id = excluded.change_id, approved_by = excluded.approved_by
"""
_NOT_SCREENED = (
    "Its new values are not shown to you beforehand, because they may come from data that is "
    "masked for you."
)

ChangeId = Annotated[int, Field(ge=1, lt=2**63)]


class _Operation(BaseModel):
    model_config = ConfigDict(frozen=True, extra="forbid", defer_build=True)


class ProposedSql(_Operation):
    kind: Literal["sql"] = "sql"
    sql: str

    def run(self, by: Actor) -> None:
        queries.write_sql(self.sql, by=by, limit=1, seconds=MAX_SECONDS)

    def run_without_using_ids(self, by: Actor) -> None:
        """For a trial, so that the next run draws the same. Inserts into its apps wait for it."""
        with queries.scripting(by, self.sql.strip(), seconds=MAX_SECONDS) as runner:
            # As for a script that calls setval(), whose sequences are rolled back with it.
            shield = "SELECT * FROM bulkhead.shield_sequences(%s)"
            runner.connection.execute(shield, [f"setval {self.sql}"])
            runner.run(self.sql)

    def __str__(self) -> str:
        return self.sql.strip()


class ProposedSchema(_Operation):
    kind: Literal["schema"] = "schema"
    app: str
    sql: str

    def run(self, by: Actor) -> None:
        queries.check(self.sql, 1, MAX_SECONDS)
        plan = schema_files.plan_schema(parse_app(self.app), self.sql, by=by)
        schema_files.apply_schema(plan, self.sql, by=by)

    def __str__(self) -> str:
        return self.sql.strip()


class ProposedAlter(_Operation):
    kind: Literal["alter"] = "alter"
    table: str
    alteration: str

    def run(self, by: Actor) -> None:
        queries.alter_table(TableName.parse(self.table), self.alteration, by=by)

    def __str__(self) -> str:
        return f"ALTER TABLE {self.table} {self.alteration}"


class ProposedDrop(_Operation):
    kind: Literal["drop"] = "drop"
    table: str

    def run(self, by: Actor) -> None:
        trash.drop_table(TableName.parse(self.table), by=by)

    def __str__(self) -> str:
        return f"Drop {self.table}"


class ProposedImport(_Operation):
    kind: Literal["import"] = "import"
    name: Annotated[str, Field(max_length=255)]
    order: importing.ImportOptions
    #: Those of further sheets.
    others: tuple[importing.ImportOptions, ...] = ()
    #: The file itself, compressed and in Base64, so that a later edit of it changes nothing.
    packed: str
    #: Whether its proposer may read all of the file.
    is_open: bool
    origin: Literal["file", "connector"] = "file"

    @classmethod
    def of(
        cls, file: BinaryIO, name: str, orders: Sequence[importing.ImportOptions], *, is_open: bool
    ) -> Self:
        order, *others = orders
        content = file.read(MAX_FILE_BYTES + 1)
        packed = zlib.compress(content)
        if len(content) > MAX_FILE_BYTES or len(packed) > MAX_PACKED_BYTES:
            raise Refusal(
                f"{name} is too large to wait in the inbox. Import it into a new table, and "
                f"propose the SQL that fills {order.table} from that."
            )
        name = name.encode(errors="replace").decode()
        text = base64.b64encode(packed).decode()
        return cls(name=name, order=order, others=tuple(others), packed=text, is_open=is_open)

    @property
    def orders(self) -> list[importing.ImportOptions]:
        return [self.order, *self.others]

    def run(self, by: Actor) -> None:
        try:
            unpacker = zlib.decompressobj()
            content = unpacker.decompress(base64.b64decode(self.packed), MAX_FILE_BYTES)
        except (ValueError, zlib.error):
            content = None
        if content is None or not unpacker.eof:
            raise Refusal(f"The request does not hold the whole of {self.name}. Ask again.")
        file = BytesIO(content)
        done = importing.import_tables(self.name, self.orders, file=file, by=by, kind=self.origin)
        for order, imported in zip(self.orders, done, strict=True):
            # A file that is no table comes in as one column of lines, which screening cannot judge.
            [column, *others] = imported.columns
            is_readable = column.label in (Label.PUBLIC, Label.INTERNAL)
            if not (self.is_open or others) and column.type == "text" and is_readable:
                labels.raise_to(ColumnName(order.table, column.name), Label.CONFIDENTIAL, by=by)

    def __str__(self) -> str:
        return f"Import {self.name} into {'; and '.join(map(str, self.orders))}"


class ProposedUndo(_Operation):
    kind: Literal["undo"] = "undo"
    change: ChangeId

    def run(self, by: Actor) -> None:
        undoing.undo(self.change, by=by)

    def __str__(self) -> str:
        return f"Undo change {self.change}"


class ProposedRewind(_Operation):
    kind: Literal["rewind"] = "rewind"
    app: str
    change: ChangeId

    def run(self, by: Actor) -> None:
        undoing.rewind(parse_app(self.app), self.change, by=by)

    def __str__(self) -> str:
        return f"Rewind {self.app} to change {self.change}"


Operation = (
    ProposedSql
    | ProposedSchema
    | ProposedAlter
    | ProposedDrop
    | ProposedImport
    | ProposedUndo
    | ProposedRewind
)


def taken_back(change: connections.OpenChange) -> list[history.PastChange]:
    """The changes that an open undo or rewind takes back."""
    undone = (each for each in change.reports if isinstance(each, undoing.Undone))
    return [history.change(change.connection, id) for each in undone for id in each.changes]


class ChangeSource(BaseModel, frozen=True, extra="forbid", defer_build=True):
    operation: Annotated[Operation, Field(discriminator="kind")]
    conversation: Annotated[str, Field(pattern=r"^[A-Za-z0-9_-]{0,100}$")] = ""


class ChangePreview(BaseModel, frozen=True, defer_build=True):
    statement: str
    conversation: str
    #: What it would take from large tables, in words.
    losses: str
    #: `diffs.digest`. It is never shown, since two of them tell whether masked values are equal.
    digest: str
    #: By the clearance of its readers. They are forgotten once the request is decided.
    diffs: dict[Label, Diff]
    #: When the diffs were masked: `rises.latest()`, and the id of the newest column.
    labels_at: int
    last_column: int
    made_at: str
    #: Those that it changes, and that existed then.
    tables: list[str] = []


@dataclass(frozen=True)
class _Trial:
    digest: str
    #: As its proposer sees it.
    diff: Diff
    for_readers: dict[Label, Diff]
    losses: list[safeguard.Loss]


class ChangeKind(kinds.RequestKind[ChangeSource, ChangePreview]):
    name, noun = "change", "Change"
    source_model, details_model = ChangeSource, ChangePreview
    template = "approvals/change.html"
    goes_stale = True

    def prepare(self, source: ChangeSource) -> kinds.Proposal[ChangePreview]:
        return self.prepare_for(source, AGENT)

    def prepare_for(self, source: ChangeSource, asker: Actor) -> kinds.Proposal[ChangePreview]:
        by, operation = _proposer(asker, source), source.operation
        screening.screen()
        labels_at = rises.latest()
        with connections.reading() as connection:
            (last_column,) = next(connection.execute(_LAST_COLUMN))
            existing = {str(table.name) for table in catalog.tables(connection)}
        trial = _repeatable(partial(_run_for_all_to_read, operation.run, by), operation)
        if trial is None and isinstance(operation, ProposedSql):
            run = partial(_run_for_all_to_read, operation.run_without_using_ids, by)
            trial = _repeatable(run, operation)
        if trial is None:
            raise Refusal(
                "This did something else when it was tried again, so no diff can show what "
                "approving it would do. Either its tables are being written to, or it uses a "
                "value such as random() or clock_timestamp(). Write such values out. now() is "
                "fine, and so are ids that new rows get by default."
            )
        changed = {table.table for table in trial.diff.tables}
        if isinstance(operation, ProposedAlter | ProposedDrop):
            changed.add(str(TableName.parse(operation.table)))
        preview = ChangePreview(
            tables=sorted(changed & existing),
            statement=queries.cut_text(str(operation), STATEMENT_CHARACTERS),
            conversation=by.conversation,
            losses=safeguard.in_words(trial.losses),
            digest=trial.digest,
            diffs=trial.for_readers,
            labels_at=labels_at,
            last_column=last_column,
            made_at=f"{timezone.localtime():%Y-%m-%d %H:%M %Z}",
        )
        # The same proposal again takes the first one's place.
        subject = salted_hmac(self.name, f"{by.name}:{operation.model_dump_json()}").hexdigest()
        return kinds.Proposal(_title(trial.diff), f"change:{subject}", preview)

    def apply(self, details: ChangePreview, request: Request, *, by: Actor) -> str:
        """The change commits by itself, so its number is noted first, on a third connection.

        If the approval is then lost, the next one finds the change and does not make it again.
        """
        source = self.source_of(request)
        proposer = _proposer(workflow.asker_of(request), source)
        with postgres.connect(settings.HOME, Database.CONSOLE, Role.CONSOLE) as console:

            def note(change: connections.OpenChange) -> None:
                console.execute(_APPLYING, [request.pk, change.id, by.name])

            def applied() -> int | None:
                return next((id for (id,) in console.execute(_APPLIED, [request.pk])), None)

            try:
                with connections.inspecting(note), diffs.expecting(details.digest):
                    if not applied():
                        source.operation.run(proposer)
                fault = "It would now change nothing."
            except Outdated:
                fault = "The rows have moved since it was shown, so it would now do something else."
            except Refusal as refusal:
                fault = str(refusal)
            if change_id := applied():
                return f"Applied as change {change_id}."
        raise Refusal(
            f"Request {request.pk} was not applied. {fault} Reject it, or have its diff worked out "
            f"again: see {hints.command('requests check', request.pk)}."
        )

    def describe(self, details: ChangePreview) -> str:
        diff = details.diffs.get(Label.RESTRICTED)
        if diff is None:
            return "Its diff was kept until it was decided."
        losses = [f"It {details.losses}."] * bool(details.losses)
        with redirect_stdout(StringIO()) as drawn:
            draw(diff)
        return "\n\n".join([details.statement, *losses, drawn.getvalue().rstrip()])

    def review_for(self, details: ChangePreview, request: Request, by: Actor) -> dict[str, Any]:
        if not details.diffs:
            with connections.reading() as connection:
                found = connection.execute(_APPLIED, [request.pk]).fetchone()
            return {"change": found and found[0]}
        mask = mask_of(by)
        is_outdated = mask and any(
            rise.identity <= details.last_column for rise in rises.since(details.labels_at, wait=0)
        )
        return {
            "statement": history.summary_for(details.statement, mask),
            "diff": None if is_outdated else details.diffs[masks.clearance(by)],
        }

    def forget(self, request: Request) -> None:
        """Or the inbox would keep for good the rows that undo keeps only for a while."""
        details = request.details and request.details | {"statement": "", "diffs": {}}
        Request.objects.filter(pk=request.pk).update(source="", details=details)


KIND = ChangeKind()


@action("ask for approval", role=StaffRole.MEMBER, limited=True)
def propose(operation: Operation, wait: float = workflow.PATIENCE, *, by: Actor) -> Request:
    source = ChangeSource(operation=operation, conversation=by.conversation)
    return workflow.ask(KIND, source, by=by, wait=wait)


def expire() -> int:
    """Void the proposals that have held copies of rows for as long as undo would."""
    period = connections.undo_period()
    old = Request.objects.inbox().filter(kind=KIND.name, asked_at__lt=timezone.now() - period)
    why = f"Nobody decided on it in {period.days} days."
    return sum(workflow.withdraw(each.subject, why, before=each.pk + 1) for each in old)


def withdraw_obsolete() -> None:
    """Withdraw the proposals that change a table which has been dropped or renamed."""
    waiting = Request.objects.inbox().filter(kind=KIND.name)
    for pk, subject, names in waiting.values_list("pk", "subject", "details__tables"):
        with connections.reading() as connection:
            gone = [n for n in names or () if not catalog.find(connection, TableName.parse(n))]
        if gone:
            workflow.withdraw(subject, f"{gone[0]} has been dropped or renamed.", before=pk + 1)


def _proposer(asker: Actor, source: ChangeSource) -> Actor:
    if not asker.has(StaffRole.MEMBER):
        raise Refusal(
            f"{asker.name} is no longer on the staff, or may only read, so nothing can be changed "
            "in their name."
        )
    return replace(asker, conversation=source.conversation) if asker.is_agent else asker


def _run_for_all_to_read(run: Callable[[Actor], None], by: Actor) -> None:
    """An agent's refusal stays on its request, where those who see less can read it."""
    try:
        run(by)
    except Refusal as refusal:
        if by.is_agent and (not masks.sees_only_open(by) or mask_of(by).revealed):
            raise Refusal(
                f"Trying it failed ({refusal.code}). The reason is withheld, since others can read "
                f"a request. {hints.option('dry_run')} gives it."
            ) from None
        raise


def _repeatable(run: Callable[[], None], operation: Operation) -> _Trial | None:
    """Try it twice. None if the two differ, since approval would then differ too."""

    def look(change: connections.OpenChange) -> _Trial:
        own = diffs.pending(change, by=change.by, limit=SHOWN_ROWS)
        losses = safeguard.losses(change.connection, change.id)
        return _Trial(diffs.digest(change), own, _for_each_reader(change, own, operation), losses)

    trial = connections.rolled_back(run, look)
    if trial is None or not trial.diff:
        raise Refusal("This would change nothing, so there is nothing to approve.")
    return trial if connections.rolled_back(run, diffs.digest) == trial.digest else None


def _for_each_reader(
    change: connections.OpenChange, own: Diff, operation: Operation
) -> dict[Label, Diff]:
    """Nothing has screened the new values, which may be copies of whatever the proposer sees."""

    def sight(reader: Actor) -> tuple[bool, frozenset[tuple[int, str]]]:
        columns = Mask.load(change.connection, reader).columns
        hidden = frozenset((oid, name) for oid, names in columns.items() for name in names)
        return masks.sees_only_open(reader), hidden

    proposers = sight(change.by)
    has_closed_file = isinstance(operation, ProposedImport) and not operation.is_open
    by_sight, found = {proposers: own}, {}
    for reader in _READERS:
        sees_only_open, hidden = seen = sight(reader)
        if seen not in by_sight:
            by_sight[seen] = diffs.pending(change, by=reader, limit=SHOWN_ROWS)
        diff = by_sight[seen]
        if hidden - proposers[1] or (has_closed_file and (hidden or sees_only_open)):
            diff = without_new_values(diff, _NOT_SCREENED)
        found[masks.clearance(reader)] = replace(diff, tables=list(map(_as_text, diff.tables)))
    return found


def without_new_values(diff: Diff, why: str) -> Diff:
    """Of a table that gets any, only the counts."""
    tables = [
        replace(table, rows=[], by_column=[], total=0, note=why)
        if table.added or table.changed or table.rewritten_columns or table.filled_columns
        else table
        for table in diff.tables
    ]
    return replace(diff, tables=tables)


def _as_text(table: TableDiff) -> TableDiff:
    """So that it comes back from JSON as it went in."""

    def text(value: Any) -> str | None:
        return None if value is None else queries.cut_text(cell_text(value), SHOWN_CHARACTERS)

    def cells(row: dict[str, Any] | None) -> dict[str, Any] | None:
        return row and {name: text(value) for name, value in row.items()}

    rows = [replace(row, before=cells(row.before), after=cells(row.after)) for row in table.rows]
    by_column = [replace(column, to=text(column.to)) for column in table.by_column]
    return replace(table, rows=rows, by_column=by_column)


def _title(diff: Diff) -> str:
    """Everyone reads it, so it has names and counts, and no values."""
    told = [f"{table.table}: {table.summary}" for table in diff.tables]
    more = [f"and {len(told) - 3} more"] * (len(told) > 3)
    return "Change " + ("; ".join([*told[:3], *more]) or "a schema")
