"""The requests that put something on the site: a manuscript, a refresh and a rollback."""

from abc import abstractmethod
from typing import Any

from pydantic import BaseModel, ConfigDict, Field

from apps.console.approvals import kinds
from apps.console.approvals.kinds import SourceT
from apps.console.approvals.models import Request
from apps.core.actors import Actor
from apps.core.errors import Refusal
from apps.publishing import closed_columns, publications, rendering, reviews, visibility
from apps.publishing.gate import denials, search
from apps.publishing.gate.survey import Survey
from apps.publishing.manuscripts import Manuscript
from apps.publishing.models import Cause, Publication
from apps.publishing.renditions import Rendition
from apps.tables import catalog, connections, screening


class Target(BaseModel):
    model_config = ConfigDict(frozen=True, extra="forbid")

    slug: str = Field(max_length=300, pattern=r"^[^\x00]*$")


class Earlier(Target):
    #: Without it, the revision before the live one, or the last that was live.
    revision: int | None = Field(None, ge=1, lt=2**31)


class PageKind(kinds.RequestKind[SourceT, Rendition]):
    details_model = Rendition
    template = "publishing/review.html"
    verb: str
    cause: Cause

    @abstractmethod
    def render(self, source: SourceT) -> Rendition: ...

    def prepare(self, source: SourceT) -> kinds.Proposal[Rendition]:
        rendition = self.render(source)
        publications.require_free_slugs(rendition)
        waiting = reviews.unlabelled(rendition)
        # All staff see the request's title, and the page's may be where a value was found.
        title = "" if rendition.findings else f": {rendition.title}"
        return kinds.Proposal(
            title=f"{self.verb} {rendition.slug}{title}",
            subject=self.subject(rendition.slug),
            details=rendition,
            findings=[finding.message for finding in rendition.findings],
            obstacle=str(denials.Unlabelled(waiting)) if waiting else "",
        )

    def why_withheld(self, details: Rendition, request: Request, *, by: Actor) -> str:
        author = request.asked_by if self.cause is Cause.APPROVAL else ""
        return visibility.why_withheld(details, by=by, author=author)

    def subject(self, slug: str) -> str:
        return f"{self.name}:{slug}"

    def apply(self, details: Rendition, request: Request, *, by: Actor) -> str:
        if search.finds_more(_searched_again(details).findings, details.findings):
            raise Refusal(f"The search now finds more in {details.slug} than was shown. Ask again.")
        before = Publication.objects.filter(slug=details.slug).first() or Publication()
        revision = publications.go_live(details, self.cause, request, by=by)
        lines = [publications.announce(revision, details.slugs[0])]
        lines += [
            f"{slug} is taken down." for slug in before.live_slugs if slug not in details.slugs
        ]
        if before.schedule and not revision.publication.schedule:
            lines.append("Its schedule is off, so that no refresh undoes this.")
        return "\n".join(lines)

    def describe(self, details: Rendition) -> str:
        return reviews.as_text(details)

    def evidence(self, details: Rendition) -> list[str]:
        return [str(finding) for finding in details.findings]

    def review(self, details: Rendition) -> dict[str, Any]:
        return reviews.facts(details)


class Publishing(PageKind[Manuscript]):
    name, noun, verb, cause = "page", "Page", "Publish", Cause.APPROVAL
    source_model = Manuscript

    def render(self, source: Manuscript) -> Rendition:
        return rendering.render(source)


class Refreshing(PageKind[Target]):
    name, noun, verb, cause = "refresh", "Refresh", "Refresh", Cause.REFRESH
    source_model = Target

    def render(self, source: Target) -> Rendition:
        return rendering.render(publications.require_live_rendition(source.slug).manuscript)

    def apply(self, details: Rendition, request: Request, *, by: Actor) -> str:
        if publications.require_live_rendition(details.slug).manuscript != details.manuscript:
            raise Refusal(f"{details.slug} has been rewritten since. Reject this refresh.")
        return super().apply(details, request, by=by)


class RollingBack(PageKind[Earlier]):
    name, noun, verb, cause = "rollback", "Rollback", "Roll back", Cause.ROLLBACK
    source_model = Earlier

    def render(self, source: Earlier) -> Rendition:
        """No result is computed anew: it is the very page that was live then."""
        publication = Publication.objects.named(source.slug)
        others = publication.revisions.exclude(number=publication.live or 0)
        number = source.revision or others.values_list("number", flat=True).first()
        if number in (None, publication.live):
            raise Refusal(
                f"Revision {publication.live} of {publication} is the current one, and a rollback "
                f"needs an earlier one. See `bulkhead page history {publication}`."
            )
        return _searched_again(publications.rendition_of(publication, number))


PUBLISH = Publishing()
REFRESH = Refreshing()
ROLLBACK = RollingBack()
KINDS: dict[str, PageKind[Any]] = {kind.name: kind for kind in (PUBLISH, REFRESH, ROLLBACK)}


def _schemas_changed_since(rendition: Rendition) -> bool:
    with connections.reading() as connection:
        return catalog.version(connection) != rendition.version


def _rows_changed_since(rendition: Rendition) -> bool:
    query = "SELECT FROM bulkhead.change WHERE began_at > %s LIMIT 1"
    with connections.reading() as connection:
        return bool(connection.execute(query, [rendition.made_at]).rowcount)


def _searched_again(rendition: Rendition) -> Rendition:
    """A column may have become confidential, or got new values, since it passed the gate."""
    screening.screen()
    closed_columns.require_open(rendition)
    if not (_schemas_changed_since(rendition) or _rows_changed_since(rendition)):
        return rendition
    findings = search.in_pages(rendition.pages, rendition.navigation, Survey.take())
    return rendition.model_copy(update={"findings": findings})
