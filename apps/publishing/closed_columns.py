"""The columns that a finished page has read, and that have been closed since."""

from collections.abc import Collection
from dataclasses import dataclass
from datetime import datetime
from functools import cached_property
from pathlib import Path
from typing import Self

from django.db import connections

from apps.core.surfaces import Database
from apps.publishing.gate import denials, queries
from apps.publishing.gate.denials import CLOSED
from apps.publishing.rendered_pages import RenderedPages, ReportRecord
from apps.tables.catalog import Label
from apps.tables.names import ColumnName, TableName

QUERY = Path(__file__).with_suffix(".sql").read_text()


@dataclass(frozen=True)
class KnownColumn:
    identity: int
    #: Every name that it has had, the latest last.
    names: list[ColumnName]
    label: Label
    reason: str = ""
    has_risen: bool = False
    table_made_at: datetime | None = None
    #: When a copy was first written to it, if that alone is why it is closed.
    copied_at: datetime | None = None

    @property
    def name(self) -> ColumnName:
        return self.names[-1]

    def was_harmless_at(self, moment: datetime) -> bool:
        """It waits for a label because of values that it got later."""
        is_later = not self.has_risen or (self.copied_at is not None and self.copied_at > moment)
        return self.label is Label.UNLABELLED and is_later


@dataclass(frozen=True)
class ColumnLabels:
    """The columns' labels at one moment, with those that this transaction has set."""

    columns: list[KnownColumn]

    @classmethod
    def load(cls) -> Self:
        with connections[Database.CONSOLE.alias].cursor() as cursor:
            cursor.execute(QUERY)
            rows = cursor.fetchall()
        return cls(
            [
                KnownColumn(identity, list(map(ColumnName.parse, names)), Label(label), *rest)
                for identity, names, label, *rest in rows
            ]
        )

    @cached_property
    def closed(self) -> list[KnownColumn]:
        return [column for column in self.columns if column.label in CLOSED]

    def read_by(self, reports: Collection[ReportRecord]) -> list[KnownColumn]:
        """The closed columns among those that the reports read."""
        found = {each.identity: each for report in reports for each in self._read_by(report)}
        return sorted(found.values(), key=lambda column: column.name)

    def exposed_by(self, reports: Collection[ReportRecord], made_at: datetime) -> list[KnownColumn]:
        """The same, less those that held nothing closed when the reports ran."""
        return [each for each in self.read_by(reports) if not each.was_harmless_at(made_at)]

    def _read_by(self, report: ReportRecord) -> list[KnownColumn]:
        if report.columns is not None:
            return [column for column in self.closed if column.identity in report.columns]
        return [each for table in report.read for each in self._read_by_name(report, table)]

    def _read_by_name(self, report: ReportRecord, spelled: str) -> list[KnownColumn]:
        """A revision from 0.1.0 has its tables' names, and a guess at their columns."""
        table, read = TableName.parse(spelled), report.read[spelled].keys()
        known = {name.name for each in self.columns for name in each.names if name.table == table}
        risen = [each for each in self.closed if each.has_risen]
        if not known:  # It was renamed before former names were kept.
            return [each for each in risen if each.name.name in read]
        own = [each for each in self.closed if any(name.table == table for name in each.names)]
        named = [each for each in own if any(name.name in read for name in each.names)]
        if named or not own:
            return named
        if queries.is_denied(report.query, table):
            return own
        return [each for each in own if each in risen] if read - known else []


def require_open(rendered: RenderedPages) -> None:
    """Refuse a page that was made from a column that no report may read now."""
    closed = ColumnLabels.load().read_by(rendered.reports)
    if secret := [each for each in closed if each.label is not Label.UNLABELLED]:
        them = "it" if len(secret) == 1 else "them"
        raise denials.Denied(
            f"{describe(secret)}, and this version of {rendered.slug} read {them}. Leave {them} "
            "out and submit the page again, or ask an admin to lower the label."
        )
    if closed:
        raise denials.Unlabelled({each.name: each.reason for each in closed})


def describe(columns: Collection[KnownColumn], verb: str = "") -> str:
    """As in "hr.staff.salary is confidential". What is kept needs a `verb` that stays true."""
    labels = " or ".join(sorted({column.label.value for column in columns}))
    names = denials.listed([column.name for column in columns])
    return f"{names} {verb or ('is' if len(columns) == 1 else 'are')} {labels}"
