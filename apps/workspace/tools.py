"""MCP tools for the workspace's files, jobs and code apps."""

from typing import Annotated, Literal

from django.conf import settings
from pydantic import Field

from apps.agent import toolkit
from apps.agent.toolkit import MAX_CHARACTERS, UNTRUSTED, Asked, ToolResult
from apps.console.approvals import workflow
from apps.core.actors import AGENT
from apps.core.errors import Refusal
from apps.core.text import counted
from apps.tables.names import TableName
from apps.workspace import downloads, file_masks, files, notes
from apps.workspace.code_apps import deploy_requests
from apps.workspace.code_apps.deploy_requests import DEPLOY
from apps.workspace.jobs import actions as job_actions

PathArgument = Annotated[str, Field(description="From the top of the workspace.")]


class Contents(ToolResult):
    text: str
    #: Where to go on, if there is more.
    next_offset: int | None = None


class Registered(ToolResult):
    url: str


@toolkit.reads
def read_file(
    path: PathArgument = ".",
    offset: Annotated[int, Field(ge=0, le=10**8, description="In characters.")] = 0,
) -> Contents:
    """Read a text file in the workspace, or list a folder: uploads, drafts, skills, docs and so on.

    progress.md says what has been done so far. To use a file of data, import it.
    """
    place = files.inside(path)
    if place.is_dir():
        names = [
            f"{e.name}/" if e.is_folder else f"{e.name} ({e.size:,} bytes)"
            for e in files.listing(path)
        ]
        return Contents(summary=f"{counted(len(names), 'item')}.", text="\n".join(names))
    if place == files.root() / notes.PROGRESS_FILE:
        notes.update_progress()
    is_upload, by = files.is_upload(place), toolkit.actor()
    downloads.require_readable(place, by=by)
    if is_upload or place.is_relative_to(settings.HOME.downloads):
        toolkit.mark_read("internal")
    text = file_masks.excerpt(place, offset, MAX_CHARACTERS, by=by)
    more = bool(files.excerpt(place, offset + MAX_CHARACTERS, 1))
    masked = f" Personal or confidential values read {file_masks.MASKED}."
    return Contents(
        summary=f"Read {'part of ' * more}{path}."
        + masked * (file_masks.MASKED in text)
        + f" {UNTRUSTED}" * is_upload,
        text=text,
        next_offset=offset + MAX_CHARACTERS if more else None,
    )


@toolkit.changes_data
def write_file(path: PathArgument, content: str) -> ToolResult:
    """Write a text file in the workspace, replacing one that is there. This cannot be undone.

    Rewrite .memory.md only when the user has asked for a clean-up. To add to it, use `remember`.
    """
    file_masks.write(path, content)
    return ToolResult(summary=f"Wrote {path}.")


@toolkit.adds
def new_app(name: str, surface: Literal["console", "site"]) -> ToolResult:
    """Scaffold a small Django app in apps/NAME: an internal tool, or a form on the public site.

    Read docs/code-apps.md first. A site app cannot read internal tables.
    """
    return ToolResult(
        summary=f"Made apps/{name}: {', '.join(deploy_requests.scaffold(name, surface))}."
    )


@toolkit.adds
def register_download(
    path: Annotated[str, Field(description="A file in downloads/, such as downloads/leads.xlsx.")],
    table: Annotated[
        str | None,
        Field(description="Export this table or view there first, as .csv, .xlsx or .jsonl."),
    ] = None,
) -> Registered:
    """Hand a file to staff. The address that comes back needs a staff login.

    An export has the real values of confidential columns, so you cannot read it back.
    """
    left_out: list[str] = []
    if table is None:
        download = downloads.add(path)
    else:
        download, left_out = downloads.export(TableName.parse(table), path)
    summary = f"{download.audience} can download {download.path}."
    summary += f" Left out, being restricted: {', '.join(left_out)}." * bool(left_out)
    return Registered(summary=summary, url=download.url)


@toolkit.adds
def remember(
    note: Annotated[str, Field(description="One fact, in a sentence or two.")],
) -> ToolResult:
    """Keep a note that every later conversation is given. Use it for "remember this: …"."""
    suggestion = notes.append_memory(note).suggestion
    return ToolResult(
        summary="Remembered." + (f" Tell the user: {suggestion}" if suggestion else "")
    )


@toolkit.adds
def submit_code(
    path: Annotated[str, Field(description="jobs/NAME.py, jobs/NAME.sh or apps/NAME")],
) -> Asked:
    """Ask an admin to approve a scheduled job or to deploy a code app. An edit needs a new request.

    A job begins with a comment such as `# schedule: every Monday at 7am`, in words or cron, and
    may add `# timeout: SECONDS`. In Python, `from apps.tables.client import connect` gives a
    connection. See docs/code-apps.md for apps.
    """
    match files.inside(path).parts[len(files.root().parts) :]:
        case ["jobs", file]:
            return Asked.of(job_actions.submit_job(file, by=AGENT))
        case ["apps", name]:
            return Asked.of(workflow.ask(DEPLOY, deploy_requests.read_app(name), by=AGENT))
    raise Refusal(f"{path} is neither a file in jobs/ nor a folder in apps/.")
