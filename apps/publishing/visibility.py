"""What a masked reader may see of a page that is not public: a draft, a request or a revision."""

from collections.abc import Collection, Mapping
from dataclasses import replace
from typing import Any

from apps.console.approvals.kinds import Proposal
from apps.core.actors import SCHEDULER, Actor
from apps.core.errors import NotAllowed
from apps.publishing import closed_columns
from apps.publishing.closed_columns import Labels
from apps.publishing.gate import search
from apps.publishing.gate.search import Finding
from apps.publishing.models import Revision
from apps.publishing.renditions import Rendition
from apps.tables import masks


def told_to_all(findings: Collection[Finding]) -> list[str]:
    """Whoever could learn that a value was found could test guesses, by putting them in a page."""
    return [finding.message for finding in findings if finding.label is None]


def told_to_asker(
    proposal: Proposal[Any], findings: Collection[Finding], by: Actor
) -> Proposal[Any]:
    """With the findings on columns that `by` sees anyway. The agent can read all that this adds."""
    known = [f.message for f in findings if f.label and not f.label.is_above(masks.clearance(by))]
    if not known or by == SCHEDULER:
        return proposal
    # What follows the colon is the author's text, and may be what was found.
    title = proposal.title.partition(":")[0]
    return replace(proposal, title=title, findings=[*known, *proposal.findings])


def why_withheld(rendition: Rendition, *, by: Actor, author: str = "") -> str:
    """Why `by` may not see the finished page, if that is so."""
    if masks.sees_everything(by):
        return ""
    read = Labels.load().exposed_by(rendition.reports, rendition.made_at)
    if masked := [each for each in read if each.label.is_above(masks.clearance(by))]:
        return f"{closed_columns.describe(masked)}, and this was made from it. Ask an admin."
    texts = search.texts_of(rendition.pages, rendition.navigation) | rendition.manuscript.texts
    return why_text_is_withheld(texts, by=by, author=author)


def why_revision_is_withheld(revision: Revision, *, by: Actor) -> str:
    if revision.number == revision.publication.live:
        return ""
    return why_withheld(Rendition.model_validate(revision.rendition), by=by)


def why_text_is_withheld(texts: Mapping[str, str], *, by: Actor, author: str = "") -> str:
    """Authors see their own words, since a refusal would confirm a guess."""
    if masks.sees_everything(by) or by.name == author or not texts:
        return ""
    searched = search.above(masks.clearance(by), texts)
    if searched.hits:
        return "This holds values that are masked for you. Ask an admin."
    if searched.gaps:
        return f"This may hold values that are masked for you. {searched.gaps[0]}"
    return ""


def require_visible(why_not: str) -> None:
    if why_not:
        raise NotAllowed(why_not)
