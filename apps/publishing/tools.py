"""The MCP tool that submits a page."""

from typing import Annotated

from pydantic import Field

from apps.agent import toolkit
from apps.agent.toolkit import Asked
from apps.publishing import actions, page_source
from apps.workspace import access
from apps.workspace.actions import write_file


class PageRequested(Asked):
    slug: str
    notes: list[str]


@toolkit.adds
def submit_page(
    path: Annotated[str, Field(description="The draft, such as drafts/revenue.md, or a folder.")],
    markdown: Annotated[
        str | None, Field(description="It is saved at `path` first. Leave it out to use the file.")
    ] = None,
) -> PageRequested:
    """Draft a public page and ask an admin to publish it. It is the way to show data in public.

    A page is Markdown with YAML front matter: title, slug and comments (true or false). A fenced
    block marked `sql report` is run now and replaced by its result. For a chart, with small groups
    left out: ```sql report chart=bar x=country y=customers min_group=customers:5
    """
    by = toolkit.actor()
    if markdown is not None:
        write_file(path, markdown, by=by)
    done = actions.submit_page(page_source.read(access.readable(path, by=by)), by=by)
    return PageRequested.of(done.request, slug=done.slug, notes=done.notes)
