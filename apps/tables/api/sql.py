from typing import Any, Self

from ninja import Router, Status
from pydantic import Field

from apps.agent import reads
from apps.api import calls, changes
from apps.api.bodies import Input, Output
from apps.api.calls import ApiRequest
from apps.api.changes import DryRun, Preview, Waiting
from apps.api.idempotency import idempotent
from apps.core.errors import InvalidInput
from apps.tables import connections, proposals, queries
from apps.tables.middleware import QUERIES

router = Router(tags=["SQL"])


class Statements(Input):
    sql: str = Field(
        description="One statement that reads. With `write`, any number, run as one change.",
        examples=["SELECT 1 AS one"],
    )
    write: bool = False
    dry_run: DryRun = False
    propose: bool = Field(False, description="Ask an admin to approve the write first.")
    limit: int = Field(queries.DEFAULT_ROWS, ge=1, le=queries.MAX_ROWS, description="Of rows.")
    seconds: int = Field(connections.READ_SECONDS, ge=1, le=queries.MAX_SECONDS)


class SqlResult(Output):
    columns: list[str]
    rows: list[list[Any]]
    truncated: bool
    masked: list[str] = Field(description="The columns that came as placeholders.")
    note: str
    change: int | None = Field(None, description="Of a write.")
    statuses: list[str] = Field([], description='Of a write, such as "UPDATE 3".')

    @classmethod
    def of(cls, result: queries.QueryResult) -> Self:
        return cls(**vars(result) | {"rows": queries.with_json_parsed(result.rows)})


@router.post("/sql", summary="Run SQL", **changes.answers(SqlResult))
@idempotent
def run_sql(request: ApiRequest, body: Statements) -> SqlResult | Preview | Status[Waiting]:
    """An agent's write that would take most of a large table waits for an admin."""
    by, given = request.actor, (body.sql, body.limit, body.seconds)
    calls.take_turn(request, by.name, QUERIES.what, QUERIES.each, QUERIES.in_all)
    queries.check(*given)
    reads.mark_statements(body.sql, by=by)
    if not body.write:
        if body.dry_run or body.propose:
            raise InvalidInput("`dry_run` and `propose` go with `write`.", field="write")
        return SqlResult.of(queries.read_sql(*given, by=by))
    operation = proposals.ProposedSql(sql=body.sql)
    if body.propose and not body.dry_run:
        return Waiting.of(proposals.propose(operation, by=by))
    return changes.attempt(
        request,
        lambda: SqlResult.of(queries.write_sql(*given, by=by)),
        lambda: operation,
        dry_run=body.dry_run,
    )
