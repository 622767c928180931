"""What an admin is shown of a rendition, in the Console and in a terminal."""

from typing import Any

from django.db import transaction

from apps.core.actors import Actor, StaffRole
from apps.core.surfaces import Database
from apps.publishing import diffs, publications
from apps.publishing.closed_columns import Labels
from apps.publishing.models import Publication
from apps.publishing.renditions import Rendition
from apps.tables import connections, labels
from apps.tables.catalog import Label
from apps.tables.names import ColumnName, TableName

_MAKING = """
    SELECT change_id, actor, statement FROM bulkhead.schema_change
    WHERE object = %s AND command <> 'LABEL' ORDER BY id DESC LIMIT 3
"""


def facts(rendition: Rendition) -> dict[str, Any]:
    live = publications.live_rendition(rendition.slug)
    by_table: dict[TableName, dict[str, str]] = {}
    for name, reason in unlabelled(rendition).items():
        by_table.setdefault(name.table, {})[str(name)] = reason
    return {
        "publication": Publication.objects.filter(slug=rendition.slug).first(),
        "choices": labels.CHOICES,
        "differences": diffs.between(live, rendition) if live else [],
        "unlabelled": [
            (table, [] if all(reasons.values()) else _made_by(table), reasons)
            for table, reasons in by_table.items()
        ],
    }


def unlabelled(rendition: Rendition) -> dict[ColumnName, str]:
    """The columns that the page waits for, each with the latest change that may have copied."""
    columns = Labels.load().closed if rendition.unlabelled else []
    reasons = {column.name: column.reason for column in columns}
    return {name: reasons.get(name, "") for name in map(ColumnName.parse, rendition.unlabelled)}


def as_text(rendition: Rendition) -> str:
    lines = [*map(str, rendition.findings), *rendition.notes]
    for table, columns in rendition.read.items():
        named = ", ".join(f"{name} ({label})" for name, label in columns.items())
        lines.append(f"Reads {table}: {named or 'no column by name'}")
    differences = diffs.between(publications.live_rendition(rendition.slug), rendition)
    for each in differences:
        lines += ["", f"=== {each.name}", *each.lines]
        lines += [f"… and {each.more:,} more. The Console has the page."] if each.more else []
    return "\n".join(lines if differences else [*lines, "It is the same as the published page."])


def label(answers: dict[str, Label], *, by: Actor) -> list[str]:
    """An admin's answer to a review's unlabelled columns: all or none. Says what it took down."""
    by.require(StaffRole.ADMIN, "label a column that SQL made")
    notes = []
    with transaction.atomic(using=Database.CONSOLE.alias):
        for name, chosen in answers.items():
            column = ColumnName.parse(name)
            # Someone may have raised it since the review was opened.
            if labels.current(column) is Label.UNLABELLED:
                notes += labels.label_column(column, chosen, by=by).notes
    return notes


def _made_by(table: TableName) -> list[tuple[int, str, str]]:
    """The latest changes that shaped a table, which tell what its columns may be copies of."""
    with connections.reading() as connection:
        rows = connection.execute(_MAKING, [str(table)]).fetchall()
    return list(dict.fromkeys(reversed(rows)))
