"""Holding a policy to the table and column that were approved, whatever they are called now.

An app table is known by its id. Only `table import --replace` passes a policy on to a new table.
The bridge's and ClickHouse's tables have no ids, and cannot be renamed.
"""

from collections.abc import Collection
from datetime import datetime
from typing import Self

from django import db
from django.utils import timezone
from pydantic import BaseModel

from apps.console.approvals import workflow
from apps.console.approvals.models import Request
from apps.core import hints
from apps.core.actors import Actor
from apps.core.errors import Refusal
from apps.core.surfaces import Database
from apps.retention import targets
from apps.retention.app_tables import AppTableTarget
from apps.retention.models import Policy
from apps.retention.targets import CleanupTarget, TimeColumn
from apps.store import installation
from apps.tables import connections
from apps.tables.ancestry import Ancestry, Identities
from apps.tables.catalog import Table
from apps.tables.names import TableName, respell

#: No table has this id, so a policy that has it cleans none.
GONE = 0
_FIELDS = ("table", "column", "table_id", "column_id", "column_identity", "forgettable")
_NAMES = "SELECT id, name FROM bulkhead.relation WHERE id = ANY (%s) AND name !~ '^bulkhead_'"


class PolicyBinding(BaseModel, frozen=True, defer_build=True):
    """The ids of the table and column that a request's reviewer is shown."""

    table_id: int | None
    column_id: int | None
    column_identity: int | None
    at: datetime

    @classmethod
    def to(cls, target: CleanupTarget, column_name: str) -> Self:
        column = target.column(column_name)
        return cls(
            table_id=target.id,
            column_id=column.id,
            column_identity=column.identity,
            at=timezone.now(),
        )

    def applied_to(self, policy: Policy) -> Policy:
        policy.table_id, policy.column_id = self.table_id, self.column_id
        policy.column_identity, policy.created_at = self.column_identity, self.at
        return policy


def target_of(policy: Policy) -> CleanupTarget:
    """What the policy cleans, or a refusal. It brings `policy` up to date, and saves nothing."""
    return _locate(policy, targets.all_targets())


def follow(policy: Policy) -> str:
    """Bring `policy` up to date, and say why it cleans nothing if that is so."""
    return follow_all([policy])[0]


def follow_all(policies: list[Policy]) -> list[str]:
    candidates, problems = targets.all_targets() if policies else [], []
    for policy in policies:
        try:
            _locate(policy, candidates)
            problems.append("")
        except Refusal as refusal:
            problems.append(str(refusal))
    return problems


def policies_of(table_ids: Collection[int | None]) -> list[Policy]:
    follow_all(found := list(Policy.objects.all()))
    return [policy for policy in found if policy.table_id in table_ids]


def with_current_names(policies: list[Policy]) -> list[Policy]:
    """Only their tables' names, in one query that is cheap enough for every tick."""
    with db.connections[Database.CONSOLE.alias].cursor() as cursor:
        cursor.execute(_NAMES, [[each.table_id for each in policies if each.table_id]])
        names = {table_id: respell(name) for table_id, name in cursor.fetchall()}
    for policy in policies:
        policy.table = names.get(policy.table_id, policy.table)
    return policies


def save(policy: Policy) -> None:
    """Store the table and column that it has now, since the record of a `--replace` expires."""
    Policy.objects.filter(pk=policy.pk).update(**{name: getattr(policy, name) for name in _FIELDS})


def leave_postgres(policy: Policy) -> None:
    """Its table has moved to ClickHouse."""
    policy.table_id = policy.column_id = policy.column_identity = None
    save(policy)


def enter_postgres(table: Table) -> None:
    """The table has come from ClickHouse, and its policies with it."""
    target = AppTableTarget(table)
    for policy in Policy.objects.filter(table=target.name, table_id=None):
        column = next((each for each in target.columns if each.name == policy.column), None)
        policy.table_id = target.id
        if column:
            policy.column_id, policy.column_identity = column.id, column.identity
        if policy.forgettable:
            policy.forgettable = [target.id]
        save(policy)


def orphan(name: TableName, *, by: Actor) -> None:
    """The table has been dropped from ClickHouse, so any later one of its name is another."""
    Policy.objects.filter(table=str(name), table_id=None).update(table_id=GONE)
    for asked in Request.objects.inbox().filter(kind="cleanup", details__draft__table=str(name)):
        workflow.withdraw(asked.subject, f"{by.name} dropped {name}.", by=by)


def _locate(policy: Policy, candidates: list[CleanupTarget]) -> CleanupTarget:
    if policy.table_id is None:
        return _by_name(policy, candidates)
    _follow_replacements(policy, candidates)
    target = next((each for each in candidates if each.id == policy.table_id), None)
    if target is None:
        raise _missing(policy, candidates)
    policy.table = target.name
    column = next((each for each in target.columns if each.id == policy.column_id), None)
    if column is None:
        raise Refusal(
            f"The column {policy.column} of {policy.table}, which this policy was made for, has "
            "been dropped or no longer tells a time, so nothing is cleaned. Undo that change, or "
            "add a new policy and remove this one."
        )
    policy.column = column.name
    return target


def _by_name(policy: Policy, candidates: list[CleanupTarget]) -> CleanupTarget:
    """A draft has not been bound yet, and so may name an app table."""
    for target in candidates:
        if target.name == policy.table and (target.id is None or policy.created_at is None):
            policy.keeps_undo &= target.has_undo  # Its table may have moved to ClickHouse.
            return target
    raise _missing(policy, candidates)


def _follow_replacements(policy: Policy, candidates: list[CleanupTarget]) -> None:
    """The agent can write lineage, so the new column must also have the old one's identity."""
    successors: dict[int | None, TimeColumn] = {
        target.id: column
        for target in candidates
        for column in target.columns
        if column.identity and column.identity == policy.column_identity
    }
    old_id = policy.table_id
    if not old_id or successors.keys() <= {old_id}:
        return
    new_id = Ancestry(installation.current()).successor(old_id, policy.created_at)
    if new_id != old_id and new_id in successors:
        policy.table_id, policy.column_id = new_id, successors[new_id].id
        policy.forgettable = [new_id if each == old_id else each for each in policy.forgettable]


def _missing(policy: Policy, candidates: list[CleanupTarget]) -> Refusal:
    with connections.reading() as connection:
        known = Identities.load(connection).by_id.get(policy.table_id or GONE)
    policy.table = known.name if known else policy.table
    is_trashed = known is not None and not known.is_live
    fate = "is in the trash" if is_trashed else "is now a partition" if known else "is gone"
    said = f"The table {policy.table} that this policy was made for {fate}, so nothing is cleaned."
    if any(each.name == policy.table and each.id != policy.table_id for each in candidates):
        return Refusal(
            f"{said} The {policy.table} that exists now is another table. To clean that one, add "
            "a new policy, which takes a new approval."
        )
    if is_trashed:
        return Refusal(f"{said} Bring it back with {hints.command('table restore', policy.table)}.")
    return Refusal(f"{said} If it is not coming back, remove the policy.")
