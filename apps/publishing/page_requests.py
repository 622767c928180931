"""The requests that put something on the site: a new text, a refresh and a rollback."""

from abc import abstractmethod
from typing import Any

from django.db.models import Q, QuerySet
from pydantic import BaseModel, ConfigDict, Field

from apps.console.approvals import kinds
from apps.console.approvals.kinds import SourceT
from apps.console.approvals.models import Request
from apps.core import hints
from apps.core.actors import Actor
from apps.core.errors import Outdated, Refusal
from apps.publishing import closed_columns, diffs, page_source, publications, rendering, visibility
from apps.publishing.closed_columns import ColumnLabels
from apps.publishing.gate import denials, search
from apps.publishing.gate.denials import SchemaSnapshot
from apps.publishing.models import Draft, Publication, RevisionCause
from apps.publishing.page_source import PageSource
from apps.publishing.rendered_pages import RenderedPages
from apps.tables import catalog, connections, labels, limits, masks, screening
from apps.tables.names import ColumnName, TableName

_SCHEMA_CHANGES = """
    SELECT change_id, actor, statement FROM bulkhead.schema_change
    WHERE object = %s AND command <> 'LABEL' ORDER BY id DESC LIMIT 3
"""
_FOUND_ELSEWHERE = (
    "Nothing was published. Its author is limited to some apps, so the review had only what was "
    "found in those. Reject it or, to override this, submit the page in your own name."
)


class RefreshSource(BaseModel):
    model_config = ConfigDict(frozen=True, extra="forbid")

    slug: str = Field(max_length=300, pattern=r"^[^\x00]*$")


class RollbackSource(RefreshSource):
    #: Without it, the revision before the live one, or the last that was live.
    revision: int | None = Field(None, ge=1, lt=2**31)


class PageKind(kinds.RequestKind[SourceT, RenderedPages]):
    details_model = RenderedPages
    template = "publishing/review.html"
    verb: str
    cause: RevisionCause

    @abstractmethod
    def render(self, source: SourceT) -> RenderedPages: ...

    def prepare(self, source: SourceT) -> kinds.Proposal[RenderedPages]:
        return self.propose(self.render(source), masks.ANY_VIEWER)

    def propose(self, rendered: RenderedPages, asker: Actor) -> kinds.Proposal[RenderedPages]:
        publications.require_free_slugs(rendered)
        reasons = _awaited_labels(rendered).items()
        waiting = {name: limits.label_reason(reason, by=asker) for name, reason in reasons}
        # All staff see the request's title, and the page's may be where a value was found.
        title = "" if rendered.findings else f": {rendered.title}"
        return kinds.Proposal(
            title=f"{self.verb} {rendered.slug}{title}",
            subject=self.subject(rendered.slug),
            details=rendered,
            findings=[finding.message for finding in rendered.findings],
            obstacle=str(denials.Unlabelled(waiting)) if waiting else "",
        )

    def why_withheld(self, details: RenderedPages, request: Request, *, by: Actor) -> str:
        if by.is_limited:  # The review compares it with what others have published.
            return "An admin is shown the finished page."
        author = request.asked_by if self.cause is RevisionCause.APPROVAL else ""
        return visibility.why_withheld(details, by=by, author=author)

    def subject(self, slug: str) -> str:
        return f"{self.name}:{slug}"

    def apply(self, details: RenderedPages, request: Request, *, by: Actor) -> str:
        found = _searched_again(details).findings
        if search.finds_more(found, details.findings):
            if details.apps is not None:
                raise Refusal("\n".join([*map(str, found), _FOUND_ELSEWHERE]))
            raise Outdated(
                f"The search now finds more in {details.slug} than was shown. Ask again."
            )
        before = Publication.objects.filter(slug=details.slug).first() or Publication()
        revision = publications.go_live(details, self.cause, request, by=by)
        url = publications.address(details.slugs[0]) or "it reaches the site when site_db is back."
        off = publications.site_off_note()
        lines = [f"Published {revision}. {off}" if off else f"Published {revision}: {url}"]
        lines += [
            f"{slug} is taken down." for slug in before.live_slugs if slug not in details.slugs
        ]
        if before.schedule and not revision.publication.schedule:
            lines.append("Its schedule is off, so that no refresh undoes this.")
        return "\n".join(lines)

    def describe(self, details: RenderedPages) -> str:
        lines = [*map(str, details.findings), *details.notes]
        for table, columns in details.read.items():
            named = ", ".join(f"{name} ({label})" for name, label in columns.items())
            lines.append(f"Reads {table}: {named or 'no column by name'}")
        differences = diffs.between(publications.load_live(details.slug), details)
        for each in differences:
            lines += ["", f"=== {each.name}", *each.lines]
            lines += [f"… and {each.more:,} more. The Console has the page."] if each.more else []
        return "\n".join(
            lines if differences else [*lines, "It is the same as the published page."]
        )

    def evidence(self, details: RenderedPages) -> list[str]:
        return [str(finding) for finding in details.findings]

    def review(self, details: RenderedPages) -> dict[str, Any]:
        live = publications.load_live(details.slug)
        by_table: dict[TableName, dict[str, str]] = {}
        for name, reason in _awaited_labels(details).items():
            by_table.setdefault(name.table, {})[str(name)] = reason
        return {
            "publication": Publication.objects.filter(slug=details.slug).first(),
            "choices": labels.CHOICES,
            "differences": diffs.between(live, details) if live else [],
            "unlabelled": [
                (table, [] if all(reasons.values()) else _made_by(table), reasons)
                for table, reasons in by_table.items()
            ],
        }


class PublishKind(PageKind[PageSource]):
    name, noun, verb, cause = "page", "Page", "Publish", RevisionCause.APPROVAL
    source_model = PageSource

    def render(self, source: PageSource) -> RenderedPages:
        return rendering.render(source)

    def prepare_for(self, source: PageSource, asker: Actor) -> kinds.Proposal[RenderedPages]:
        if asker.is_limited:
            _require_own_slugs(page_source.outline(source), asker)
        return self.propose(rendering.render(source, asker.app_list), asker)


class RefreshKind(PageKind[RefreshSource]):
    name, noun, verb, cause = "refresh", "Refresh", "Refresh", RevisionCause.REFRESH
    source_model = RefreshSource

    def render(self, source: RefreshSource) -> RenderedPages:
        live = publications.require_live_revision(source.slug)
        fresh = rendering.render(live.source, live.apps)
        return fresh if live.apps is None else _with_findings_anew(fresh)

    def apply(self, details: RenderedPages, request: Request, *, by: Actor) -> str:
        if publications.require_live_revision(details.slug).source != details.source:
            raise Outdated(f"{details.slug} has been rewritten since. Reject this refresh.")
        return super().apply(details, request, by=by)


class RollbackKind(PageKind[RollbackSource]):
    name, noun, verb, cause = "rollback", "Rollback", "Roll back", RevisionCause.ROLLBACK
    source_model = RollbackSource

    def render(self, source: RollbackSource) -> RenderedPages:
        """No result is computed anew: it is the very page that was live then."""
        publication = Publication.objects.named(source.slug)
        others = publication.revisions.exclude(number=publication.live or 0)
        number = source.revision or others.values_list("number", flat=True).first()
        if number in (None, publication.live):
            raise Refusal(
                f"Revision {publication.live} of {publication} is the current one, and a rollback "
                f"needs an earlier one. See {hints.command('page history', publication)}."
            )
        return _searched_again(publications.load_revision(publication, number))


PUBLISH = PublishKind()
REFRESH = RefreshKind()
ROLLBACK = RollbackKind()
KINDS: dict[str, PageKind[Any]] = {kind.name: kind for kind in (PUBLISH, REFRESH, ROLLBACK)}


def waiting_requests(slug: str) -> QuerySet[Request]:
    return Request.objects.inbox().filter(
        subject__in=[each.subject(slug) for each in KINDS.values()]
    )


def _require_own_slugs(outline: page_source.Outline, asker: Actor) -> None:
    """Or the request would replace what someone else has published, drafted or submitted."""
    slugs = [outline.slug, *(page.slug for page in outline.pages)]
    published = Publication.objects.filter(Q(slug__in=slugs) | Q(live_slugs__has_any_keys=slugs))
    texts = (each.revisions.filter(cause=RevisionCause.APPROVAL).first() for each in published)
    authors = {text.request.asked_by if text and text.request else "" for text in texts}
    submitted = Request.objects.inbox().filter(subject=PUBLISH.subject(outline.slug))
    authors.update(submitted.values_list("asked_by", flat=True))
    authors.update(Draft.objects.filter(slug=outline.slug).values_list("edited_by", flat=True))
    if authors - {asker.name}:
        raise Refusal(
            f"The slug {outline.slug} is taken. Choose another, as `slug:` in the front matter.",
            code="slug_taken",
        )


def _searched_again(rendered: RenderedPages) -> RenderedPages:
    """A column may have become confidential, or got new values, since it passed the gate."""
    screening.screen()
    closed_columns.require_open(rendered)
    if rendered.apps is not None:
        return _with_findings_anew(rendered)
    with connections.reading() as connection:
        written = "SELECT FROM bulkhead.change WHERE began_at > %s LIMIT 1"
        has_new_schema = catalog.version(connection) != rendered.version
        if not (has_new_schema or connection.execute(written, [rendered.made_at]).rowcount):
            return rendered
    return _with_findings_anew(rendered)


def _with_findings_anew(rendered: RenderedPages) -> RenderedPages:
    """In every app. A limited author is never told these, since each confirms a guess."""
    findings = search.in_pages(rendered.pages, rendered.navigation, SchemaSnapshot.take())
    return rendered.model_copy(update={"findings": findings})


def _awaited_labels(rendered: RenderedPages) -> dict[ColumnName, str]:
    """The columns that the page waits for, each with the latest change that may have copied."""
    columns = ColumnLabels.load().closed if rendered.unlabelled else []
    reasons = {column.name: column.reason for column in columns}
    return {name: reasons.get(name, "") for name in map(ColumnName.parse, rendered.unlabelled)}


def _made_by(table: TableName) -> list[tuple[int, str, str]]:
    """The latest changes that shaped a table, which tell what its columns may be copies of."""
    with connections.reading() as connection:
        rows = connection.execute(_SCHEMA_CHANGES, [str(table)]).fetchall()
    return list(dict.fromkeys(reversed(rows)))
