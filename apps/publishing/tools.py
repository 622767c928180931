"""MCP tools for the site's pages."""

from dataclasses import replace
from pathlib import PurePath
from typing import Annotated, Any, Literal

from pydantic import Field

from apps.agent import toolkit
from apps.agent.toolkit import Asked, Checked, ToolResult
from apps.core.errors import InvalidInput, NotAllowed
from apps.core.jsonable import jsonable
from apps.core.text import counted
from apps.publishing import actions, page_source, refreshes
from apps.publishing.page_requests import RollbackSource
from apps.workspace import access
from apps.workspace.actions import write_file

LISTED = 30
RevisionNumber = Annotated[int | None, Field(ge=1, lt=2**31)]


class PageRequested(Asked):
    slug: str
    notes: list[str]


class Pages(ToolResult):
    pages: list[dict[str, Any]]
    dashboards: list[str] = []


class PageHistory(ToolResult):
    revisions: list[dict[str, Any]]
    #: By the file's name.
    markdown: dict[str, str] = {}


@toolkit.adds
def submit_page(
    path: str, markdown: str | None = None, check: bool = False
) -> PageRequested | Checked:
    """Ask an admin to publish drafts/NAME.md or a folder: the way to show data in public. A ```sql
    report block is replaced by its result; see skills/publish/SKILL.md. With `access: staff` it is
    a dashboard, saved at once. `markdown` is saved at
    `path` first. `check` saves and files nothing.
    """
    by = toolkit.actor()
    if check and markdown is not None:
        source = page_source.PageSource(texts={PurePath(path).name: markdown})
    else:
        if markdown is not None:
            write_file(path, markdown, by=by)
        source = page_source.read(access.readable(path, by=by))
    if check:
        checked = Checked.of(actions.check_page(source, by=by))
        checked.summary += " `markdown` was not saved." * (markdown is not None)
        return checked
    done = actions.submit_page(source, by=by)
    return PageRequested.of(done.request, slug=done.slug, notes=done.notes)


@toolkit.reads
def list_pages(slug: str = "", revision: RevisionNumber = None) -> Pages | PageHistory:
    """List the pages, or one's revisions and Markdown."""
    by = toolkit.actor()
    if slug:
        return _history(slug, revision)
    if revision:
        raise InvalidInput("Give `slug` with `revision`.", field="slug")
    found = actions.list_pages(by=by)
    summary = f"{counted(len(found.pages), 'page')}." + " The site is off." * found.site_is_off
    return Pages(
        summary=summary, pages=[_filled(page) for page in found.pages], dashboards=found.dashboards
    )


def _history(slug: str, revision: int | None) -> PageHistory:
    by, markdown = toolkit.actor(), {}
    if actions.is_only_a_dashboard(slug):
        files = actions.read_source(slug, revision, by=by).files
        return PageHistory(summary="A dashboard.", revisions=[], markdown=files)
    found = actions.list_revisions(slug, by=by).revisions
    number = revision or next((each.revision for each in found if each.live), found[0].revision)
    summary = counted(len(found), "revision")
    summary += f", of which the latest {LISTED} are listed." if len(found) > LISTED else "."
    try:
        markdown = actions.read_source(slug, number, by=by).files
    except NotAllowed as refusal:
        summary += f" {refusal}"
    else:
        summary += f" The Markdown is that of revision {number}."
        if sum(map(len, markdown.values())) > toolkit.MAX_CHARACTERS:
            markdown, summary = {}, f"{summary} It is too long to show."
    listed = [replace(r, at=r.at.replace(microsecond=0), sha256="") for r in found[:LISTED]]
    return PageHistory(summary=summary, revisions=list(map(_filled, listed)), markdown=markdown)


@toolkit.adds
def change_page(
    slug: str, action: Literal["refresh", "rollback"], revision: RevisionNumber = None
) -> Asked:
    """Ask an admin to run a page's reports again, or to restore an earlier revision."""
    by = toolkit.actor()
    if action == "rollback":
        earlier = RollbackSource(slug=slug, revision=revision)
        return Asked.of(actions.request_rollback(earlier, by=by))
    if revision:
        raise InvalidInput("`revision` goes only with a rollback.", field="revision")
    request = refreshes.refresh_page(slug, by=by).request
    assert request  # Only an admin's refresh can do without one.
    return Asked.of(request)


def _filled(record: object) -> dict[str, Any]:
    return {name: fact for name, fact in jsonable(record).items() if fact}
