"""The API's routes for pages."""

from typing import Annotated

from ninja import Router, Status
from pydantic import Field

from apps.api.bodies import Input, Output
from apps.api.calls import ApiRequest
from apps.api.changes import Waiting
from apps.api.idempotency import repeatable
from apps.core.actions import agreed
from apps.core.actors import StaffRole
from apps.publishing import actions, refreshes
from apps.publishing.actions import PageList, PublishedPage, RevisionList, RevisionSource
from apps.publishing.page_requests import RollbackSource
from apps.publishing.page_source import PageSource

router = Router(tags=["Pages"])

Slug = Annotated[str, Field(max_length=300)]
RevisionNumber = Annotated[int, Field(ge=1, lt=2**31)]
Override = Annotated[str, Field(max_length=2_000, description="Why its findings do not matter.")]


class Draft(Input):
    content: str | dict[str, str] = Field(
        description="A page's Markdown, with its front matter. For a folder, each file's by path.",
        examples=["---\ntitle: Hello\nslug: hello\n---\nA first page.\n"],
    )
    slug: Slug | None = Field(None, description="In place of the front matter's. A folder's name.")

    def source(self) -> PageSource:
        if isinstance(self.content, str):
            return PageSource(texts={"": self.content}, slug=self.slug)
        return PageSource(texts=self.content, folder=self.slug or "", slug=self.slug)


class FinalDraft(Draft):
    override: Override = ""


class Rollback(Input):
    revision: RevisionNumber
    override: Override = ""


class PageWaiting(Waiting):
    slug: str
    notes: list[str]


class PageOutcome(Output):
    slug: str
    message: str


@router.get("/pages", response=PageList, summary="List what is or has been published")
def list_pages(request: ApiRequest) -> PageList:
    return actions.list_pages(by=request.actor)


@router.post("/pages/submit", response={202: PageWaiting}, summary="Ask to publish a page")
@repeatable
def submit_page(request: ApiRequest, body: Draft) -> Status[PageWaiting]:
    """Its reports run now, and an admin approves that copy."""
    done = actions.submit_page(body.source(), by=request.actor)
    return PageWaiting.of(done.request, slug=done.slug, notes=done.notes)


@router.post("/pages/publish", response=PublishedPage, summary="Publish a page")
@repeatable
def publish_page(request: ApiRequest, body: FinalDraft) -> PublishedPage:
    """For an admin's token. The page is live when the answer comes."""
    return actions.publish_page(body.source(), body.override, by=request.actor)


@router.get("/pages/{path:slug}/source", response=RevisionSource, summary="Read its Markdown")
def read_source(
    request: ApiRequest, slug: Slug, revision: RevisionNumber | None = None
) -> RevisionSource:
    return actions.read_source(slug, revision, by=request.actor)


@router.get("/pages/{path:slug}/revisions", response=RevisionList, summary="List its revisions")
def list_revisions(request: ApiRequest, slug: Slug) -> RevisionList:
    return actions.list_revisions(slug, by=request.actor)


@router.post(
    "/pages/{path:slug}/refresh",
    response={200: PageOutcome, 202: Waiting},
    summary="Run its reports again",
)
@repeatable
def refresh_page(request: ApiRequest, slug: Slug) -> PageOutcome | Status[Waiting]:
    """It goes live by itself only for an admin's token, and if it reads only public columns."""
    done = refreshes.refresh_page(slug, by=request.actor)
    if done.request:
        return Waiting.of(done.request, message=done.message)
    return PageOutcome(slug=slug, message=done.message)


@router.post(
    "/pages/{path:slug}/rollback",
    response={200: PublishedPage, 202: Waiting},
    summary="Make an earlier revision live again",
)
@repeatable
def roll_back_page(
    request: ApiRequest, slug: Slug, body: Rollback
) -> PublishedPage | Status[Waiting]:
    """Any token but an admin's asks for it."""
    by, source = request.actor, RollbackSource(slug=slug, revision=body.revision)
    if by.has(StaffRole.ADMIN):
        return actions.roll_back_page(source, body.override, by=by)
    return Waiting.of(actions.request_rollback(source, by=by))


@router.post("/pages/{path:slug}/unpublish", response=PageOutcome, summary="Take it off the site")
@repeatable
def unpublish_page(request: ApiRequest, slug: Slug) -> PageOutcome:
    """For an admin's token. Its revisions stay, so a rollback brings it back."""
    publication = actions.unpublish_page(slug, by=request.actor, confirm=agreed)
    return PageOutcome(slug=publication.slug, message=f"Unpublished {publication}.")
