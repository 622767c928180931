"""MCP tools for the workspace's files, jobs and code apps."""

from typing import Annotated, Literal

from pydantic import Field

from apps.agent import toolkit
from apps.agent.toolkit import MAX_CHARACTERS, UNTRUSTED, Asked, Checked, ToolResult
from apps.core.errors import Refusal
from apps.core.text import counted
from apps.workspace import access, actions, downloads, file_masks, files, notes
from apps.workspace import briefing as briefings
from apps.workspace.code_apps import deploy_requests
from apps.workspace.jobs import actions as job_actions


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
    path: str = ".",
    offset: Annotated[int, Field(ge=0, le=10**8)] = 0,
) -> FileContents:
    """Read a text file, or list a folder, in your workspace."""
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
def write_file(path: str, content: str) -> ToolResult:
    """Write or replace a text file in your workspace. It has no undo."""
    actions.write_file(path, content, by=toolkit.actor())
    return ToolResult(summary=f"Wrote {path}.")


@toolkit.adds
def new_app(name: str, surface: Literal["console", "site"]) -> ToolResult:
    """Scaffold a Django app in apps/NAME. Read docs/code-apps.md first."""
    made = deploy_requests.new_app(name, surface, by=toolkit.actor())
    return ToolResult(summary=f"Made apps/{name}: {', '.join(made)}.")


@toolkit.adds
def register_download(
    path: str,
    table: str | None = None,
) -> DownloadAddress:
    """Give staff a link to a file in downloads/. `table` is exported there first, unmasked, as
    .csv, .xlsx or .jsonl.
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
    note: str,
) -> ToolResult:
    """Add a note to the memory of every later conversation."""
    notes.add_memory(note, by=toolkit.actor())  # The briefing tells when a clean-up is due.
    return ToolResult(summary="Remembered.")


@toolkit.adds
def submit_code(path: str, check: bool = False) -> Asked | Checked:
    """Ask an admin to schedule jobs/NAME.py or .sh, or deploy apps/NAME. A job begins `# schedule:
    daily at 7am`; see docs/workspace.md. `check` files and runs nothing.
    """
    toolkit.actor().require_every_app("submit code, which runs with every right")
    match files.shared(path).parts[len(files.root().parts) :]:
        case ["jobs", file] if check:
            return Checked.of(job_actions.check_job(file, by=toolkit.actor()))
        case ["apps", name] if check:
            return Checked.of(deploy_requests.check_app(name, by=toolkit.actor()))
        case ["jobs", file]:
            return Asked.of(job_actions.submit_job(file, by=toolkit.actor()))
        case ["apps", name]:
            return Asked.of(deploy_requests.submit_app(name, by=toolkit.actor()))
    raise Refusal(f"{path} is neither a file in jobs/ nor a folder in apps/.")
