"""The difference that a change made to schemas, as lines of text."""

from collections.abc import Iterator

from psycopg import sql
from psycopg.rows import dict_row
from psycopg.types.string import TextLoader

from apps.core.postgres import Connection
from apps.tables import objects
from apps.tables.masks import Mask
from apps.tables.objects import Alteration, ObjectState

_FIRING = {"O": "enabled", "D": "disabled", "A": "always", "R": "on replicas"}
#: The keys of a state that are shown, and what each is called. The others hold objects' ids.
_WORDS = {
    "type": "type",
    "collation": "collation",
    "not_null": "required",
    "generated": "computed",
    "definition": "definition",
    "labels": "values",
    "default": "default",
    "partition_key": "partitioned by",
    "bound": "partition",
    "of_type": "of type",
    "identity": "identity",
    "parameters": "parameters",
    "firing": "firing",
    "options": "options",
    "storage": "storage",
    "compression": "compression",
    "statistics": "statistics",
    "replica_identity": "replica identity",
    "clustered_on": "clustered on",
    "comment": "comment",
}
#: These may quote a column's values.
_QUOTING = {"generated", "definition", "labels", "default", "bound", "partition_key", "comment"}


def lines(connection: Connection, change_id: int, mask: Mask) -> list[str]:
    cursor = connection.cursor(row_factory=dict_row)
    cursor.adapters.register_loader("jsonb", TextLoader)
    found = cursor.execute("SELECT * FROM bulkhead.alterations_in(%s)", [change_id])
    net = objects.in_all(Alteration(change=change_id, **row) for row in found)
    return [line for each in net if not _is_implied(each) for line in _lines(each, mask)]


def _is_implied(each: Alteration) -> bool:
    """Whether to leave it out: a partition inherits it, or it is PostgreSQL 18's NOT NULL."""
    state = each.latest
    is_part = state.is_inherited and not each.changed - {"type", "name", "not_null"}
    return is_part or (state.kind, state.variety, each.changed) == ("constraint", "n", set())


def _lines(each: Alteration, mask: Mask) -> Iterator[str]:
    before, after = each.before, each.after
    if not (before and after):
        yield f"{'+' if after else '-'} {each.latest}{_details(each.latest, mask)}"
        return
    changed = before.differences(after)
    if changed & {"name", "parent"}:
        yield f"~ {before} is now {after.spelled}"
    for key in (key for key in _WORDS if key in changed):
        yield f"~ {after}: {_WORDS[key]} {_text(before, key, mask)} → {_text(after, key, mask)}"
    if each.is_rewritten and "type" not in changed:
        yield f"~ {after}: its values are computed anew"
    if "owned_by" in changed:
        yield f"~ {after}: it belongs to {'another' if after.owned_by else 'no'} column"


def _details(state: ObjectState, mask: Mask) -> str:
    usual = {
        "firing": "O",
        "options": ("security_invoker=true",),  # The guard gives it to every view.
        "parameters": state.parameters if state.owned_by else "",
    }
    given = [key for key in _WORDS if getattr(state, key) and getattr(state, key) != usual.get(key)]
    bare = ("type", "definition", "generated", "parameters")
    parts = [
        "NOT NULL"
        if key == "not_null"
        else f"{'' if key in bare else _WORDS[key]} {_text(state, key, mask)}".strip()
        for key in given
    ]
    return f": {' '.join(parts)}" if parts else ""


def _text(state: ObjectState, key: str, mask: Mask) -> str:
    value = getattr(state, key)
    if isinstance(value, bool):
        return "yes" if value else "no"
    if value is None or value in ("", ()):
        return "none"
    if key == "labels":
        value = f"({', '.join(map(sql.quote, value))})"
    elif key == "options":
        value = ", ".join(value)
    elif key in ("comment", "firing"):
        value = sql.quote(value) if key == "comment" else _FIRING[value]
    return (mask.statement(value) if key in _QUOTING else str(value)).strip()
