"""What follows for pages when labels rise: those made from a closed column leave the site."""

from collections.abc import Collection, Iterator, Mapping
from dataclasses import dataclass
from datetime import datetime
from functools import lru_cache

from django.db.models import F, QuerySet
from django.urls import reverse

from apps.console.approvals import workflow
from apps.console.approvals.models import Request
from apps.publishing import closed_columns, outbox, publications
from apps.publishing.closed_columns import ColumnLabels, KnownColumn
from apps.publishing.gate import search
from apps.publishing.gate.denials import SECRET
from apps.publishing.models import Publication, Revision
from apps.publishing.page_requests import KINDS
from apps.publishing.rendered_pages import RenderedPages, ReportRecord
from apps.store import notifications
from apps.tables import catalog, connections
from apps.tables.catalog import Label
from apps.tables.names import ColumnName
from apps.tables.rises import RaisedColumn


@dataclass(frozen=True)
class PageReports:
    slug: str
    reports: list[ReportRecord]
    made_at: datetime


def after_rises(raised: Collection[RaisedColumn]) -> list[str]:
    """Take down what read these columns or holds their values, and say what was done."""
    with publications.one_at_a_time():
        labels = ColumnLabels.load()
        notes = [*_take_down_readers(labels), *_void_requests(labels)]
        notes += _take_down_holders(newly_secret(labels, raised))
        return [*notes, *_held_refreshes(raised)]


def after_rise_elsewhere(name: ColumnName, label: Label) -> list[str]:
    """For a column outside the app tables. No report reads it, but a page may hold its values."""
    with connections.reading() as connection:
        if label not in SECRET or catalog.find(connection, name.table):
            return []
    with publications.one_at_a_time():
        notes = _take_down_holders([KnownColumn(0, [name], label)])
        _notify(notes)
    return notes


def catch_up() -> None:
    """For a label that rose with no signal: under 0.1.0, or as one column replaced another."""
    with connections.reading() as connection:
        version = catalog.version(connection)
    _catch_up_with(version)


@lru_cache(maxsize=1)
def _catch_up_with(version: int) -> None:
    with publications.one_at_a_time():
        _notify(_take_down_readers(ColumnLabels.load()))


def _notify(notes: list[str]) -> None:
    if notes:
        link = reverse("publishing:index")
        notifications.notify(
            "A raised label affects pages",
            "\n".join(notes),
            headline="A raised label affects pages",
            link=link,
        )


def newly_secret(labels: ColumnLabels, raised: Collection[RaisedColumn]) -> list[KnownColumn]:
    """The raised columns whose values no page has been searched for."""
    identities = {each.identity for each in raised if each.before not in SECRET}
    return [each for each in labels.closed if each.identity in identities and each.label in SECRET]


def could_have_copied(columns: Collection[KnownColumn], made_at: datetime) -> list[KnownColumn]:
    """What is older than a table has taken nothing from it."""
    return [each for each in columns if not each.table_made_at or each.table_made_at < made_at]


def values_in(
    texts: Mapping[str, Mapping[str, str]], suspects: Mapping[str, Collection[KnownColumn]]
) -> tuple[dict[str, list[KnownColumn]], list[str]]:
    """By the name of a page or an app: which of its `suspects` have a value in its `texts`.

    The second part says what could not be searched.
    """
    places = {f"{name} {place}": name for name in texts for place in texts[name]}
    flat = {f"{name} {place}": text for name in texts for place, text in texts[name].items()}
    searched = search.in_columns(flat, {each.name for own in suspects.values() for each in own})
    hits = {(places[hit.place], hit.column) for hit in searched.hits}
    found = {
        name: holding
        for name, own in suspects.items()
        if (holding := [each for each in own if (name, str(each.name)) in hits])
    }
    return found, searched.gaps


def _take_down_readers(labels: ColumnLabels) -> list[str]:
    notes = []
    for page in _live_pages() if labels.closed else ():
        if closed := labels.exposed_by(page.reports, page.made_at):
            them = "it" if len(closed) == 1 else "them"
            is_known = all(report.columns is not None for report in page.reports)
            read = "read" if is_known else "may have read"
            why = f"{closed_columns.describe(closed, 'became')}, and the page {read} {them}."
            back = (
                f"To bring it back, leave {them} out and submit the page again, or have an admin "
                "lower the label and roll the page back."
            )
            notes.append(publications.take_down(page.slug, why, back))
    if notes:
        outbox.deliver_removals()
    return notes


def _take_down_holders(secret: Collection[KnownColumn]) -> list[str]:
    """Values also reach a page by being pasted, or copied to another column while they are open."""
    suspects = {
        page.slug: own
        for page in (_live_pages() if secret else ())
        if (own := could_have_copied(secret, page.made_at))
    }
    if not suspects:
        return []
    stored = _live_revisions().filter(publication__in=suspects).values_list("rendition", flat=True)
    texts = {}
    for each in map(RenderedPages.model_validate, stored.iterator(chunk_size=1)):
        texts[each.slug] = search.texts_of(each.pages, each.navigation)
        # An admin has overridden these.
        shown = {finding.column for finding in each.findings}
        suspects[each.slug] = [one for one in suspects[each.slug] if str(one.name) not in shown]
    found, gaps = values_in(texts, suspects)
    notes = []
    for slug, columns in found.items():
        why = f"{closed_columns.describe(columns, 'became')}, and the page holds values from there."
        back = (
            "To bring it back, leave them out and submit the page again, or have an admin roll "
            "it back with a reason to override the finding."
        )
        notes.append(publications.take_down(slug, why, back))
        Publication.objects.filter(slug=slug).update(title=slug)  # It may be what holds one.
    if notes:
        outbox.deliver_removals()
    return notes + [f"Check the published pages yourself. {gap}" for gap in gaps]


def _void_requests(labels: ColumnLabels) -> Iterator[str]:
    """One that is being approved right now is skipped, and meets the same check there."""
    waiting = Request.objects.inbox().filter(kind__in=KINDS).select_for_update(skip_locked=True)
    fields = "pk", "subject", "details__reports", "details__pages__-1__published_at"
    for number, subject, reports, made_at in waiting.values_list(*fields) if labels.closed else ():
        if closed := labels.exposed_by(_reports(reports), datetime.fromisoformat(made_at)):
            why = f"{closed_columns.describe(closed, 'became')}, and its figures came from there."
            workflow.withdraw(subject, f"{why} Ask again.", before=number + 1)
            yield f"Request {number} is void: {why}"


def _held_refreshes(raised: Collection[RaisedColumn]) -> Iterator[str]:
    no_longer_public = [each for each in raised if each.before is Label.PUBLIC]
    for page in _live_pages() if no_longer_public else ():
        read = {identity for report in page.reports for identity in report.columns or ()}
        is_public = all(report.is_public for report in page.reports)
        if is_public and any(each.identity in read for each in no_longer_public):
            yield f"The page {page.slug} stays as it is, and its refreshes now wait for an admin."


def _live_revisions() -> QuerySet[Revision]:
    return Revision.objects.filter(number=F("publication__live")).order_by("publication")


def _live_pages() -> list[PageReports]:
    fields = "publication", "rendition__reports", "rendition__pages__-1__published_at"
    return [
        PageReports(slug, _reports(reports), datetime.fromisoformat(made_at))
        for slug, reports, made_at in _live_revisions().values_list(*fields)
    ]


def _reports(stored: list[object]) -> list[ReportRecord]:
    return list(map(ReportRecord.model_validate, stored))
