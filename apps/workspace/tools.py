"""MCP tools for the workspace's files, jobs and code apps."""

from typing import Annotated, Literal

from pydantic import Field

from apps.agent import toolkit
from apps.agent.toolkit import MAX_CHARACTERS, UNTRUSTED, Asked, ToolResult
from apps.core.errors import Refusal
from apps.core.text import counted
from apps.workspace import access, actions, downloads, file_masks, files, notes
from apps.workspace import briefing as briefings
from apps.workspace.code_apps import deploy_requests
from apps.workspace.jobs import actions as job_actions

PathArgument = Annotated[str, Field(description="From the top of the workspace.")]


class FileContents(ToolResult):
    text: str
    #: Where to go on, if there is more.
    next_offset: int | None


class DownloadAddress(ToolResult):
    url: str


@toolkit.reads
def briefing(offset: Annotated[int, Field(ge=0)] = 0) -> ToolResult:
    """Your rules, limits and memory. Call first in each chat, and after compaction."""
    text = briefings.read_briefing(offset, by=toolkit.actor())
    return ToolResult(briefing=text, summary="Read the briefing.")


@toolkit.reads
def read_file(
    path: PathArgument = ".",
    offset: Annotated[int, Field(ge=0, le=10**8, description="In characters.")] = 0,
) -> FileContents:
    """Read a text file in the workspace, or list a folder: uploads, drafts, skills, docs and so on.

    progress.md says what has been done so far. To use a file of data, import it.
    """
    by = toolkit.actor()
    if access.readable(path, by=by).is_dir():
        names = [
            f"{e.name}/" if e.is_folder else f"{e.name} ({e.size:,} bytes)"
            for e in access.listing(path, by=by)
        ]
        summary = f"{counted(len(names), 'item')}."
        return FileContents(summary=summary, text="\n".join(names), next_offset=None)
    read = actions.read_file(path, offset, MAX_CHARACTERS, by=by)
    masked = f" Personal or confidential values read {file_masks.MASKED}."
    summary = f"Read {'part of ' if read.next_offset else ''}{path}."
    summary += masked * (file_masks.MASKED in read.text) + f" {UNTRUSTED}" * read.is_upload
    return FileContents(summary=summary, text=read.text, next_offset=read.next_offset)


@toolkit.changes_data
def write_file(path: PathArgument, content: str) -> ToolResult:
    """Write a text file in the workspace, replacing one that is there. This cannot be undone.

    Rewrite .memory.md only when the user has asked for a clean-up. To add to it, use `remember`.
    """
    actions.write_file(path, content, by=toolkit.actor())
    return ToolResult(summary=f"Wrote {path}.")


@toolkit.adds
def new_app(name: str, surface: Literal["console", "site"]) -> ToolResult:
    """Scaffold a small Django app in apps/NAME: an internal tool, or a form on the public site.

    Read docs/code-apps.md first. A site app cannot read internal tables.
    """
    made = deploy_requests.new_app(name, surface, by=toolkit.actor())
    return ToolResult(summary=f"Made apps/{name}: {', '.join(made)}.")


@toolkit.adds
def register_download(
    path: Annotated[str, Field(description="A file in downloads/, such as downloads/leads.xlsx.")],
    table: Annotated[
        str | None,
        Field(description="Export this table or view there first, as .csv, .xlsx or .jsonl."),
    ] = None,
) -> DownloadAddress:
    """Hand a file to staff. The address that comes back needs a staff login.

    An export has the real values of confidential columns, so you cannot read it back.
    """
    left_out: list[str] = []
    if table is None:
        download = downloads.add_download(path, by=toolkit.actor())
    else:
        exported = downloads.export_download(table, path, by=toolkit.actor())
        download, left_out = exported.download, exported.left_out
    summary = f"{download.audience} can download {download.path}."
    summary += f" Left out, being restricted: {', '.join(left_out)}." * bool(left_out)
    return DownloadAddress(summary=summary, url=download.url)


@toolkit.adds
def remember(
    note: Annotated[str, Field(description="One fact, in a sentence or two.")],
) -> ToolResult:
    """Keep a note that every later conversation is given. Use it for "remember this: …"."""
    suggestion = notes.add_memory(note, by=toolkit.actor())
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
    toolkit.actor().require_every_app("submit code, which runs with every right")
    match files.shared(path).parts[len(files.root().parts) :]:
        case ["jobs", file]:
            return Asked.of(job_actions.submit_job(file, by=toolkit.actor()))
        case ["apps", name]:
            return Asked.of(deploy_requests.submit_app(name, by=toolkit.actor()))
    raise Refusal(f"{path} is neither a file in jobs/ nor a folder in apps/.")
