"""Putting files in the workspace, and reading them with the reader's masks."""

from collections.abc import Iterable
from contextlib import suppress
from dataclasses import dataclass

from django.conf import settings

from apps.core.actions import action
from apps.core.actors import Actor, StaffRole
from apps.core.errors import Refusal
from apps.store import installation, taint
from apps.store.credentials import redact
from apps.store.records import SessionId
from apps.workspace import access, file_masks, files, notes


@dataclass(frozen=True)
class FileExcerpt:
    text: str
    #: Where to go on, if there is more.
    next_offset: int | None
    is_upload: bool


@action("upload a file", role=StaffRole.MEMBER)
def upload_file(name: str, size: int, *, chunks: Iterable[bytes], by: Actor) -> str:
    """Return the name that it got in `uploads/`."""
    given = files.save_upload(name, size, chunks)
    # The file has arrived, so nothing may be refused from here on.
    with suppress(Refusal):
        notes.append_progress(redact(f"Uploaded `{files.UPLOADS}/{given}`"), by.name)
    return given


@action("read the workspace's files", limited=True)
def read_file(path: str, offset: int, length: int, *, by: Actor) -> FileExcerpt:
    """`offset` and `length` are in characters. Only the agent's own processes can do this."""
    place = access.readable(path, by=by)
    if place == files.root() / files.PROGRESS_FILE:
        notes.update_progress()
    is_upload = files.is_upload(place)
    if by.conversation and (is_upload or place.is_relative_to(settings.HOME.downloads)):
        taint.mark(installation.current(), SessionId(by.conversation), "internal")
    text = file_masks.excerpt(place, offset, length, by=by)
    has_more = files.excerpt(place, offset + length, 1)
    return FileExcerpt(text, offset + length if has_more else None, is_upload)


@action("write the workspace's files", role=StaffRole.MEMBER, limited=True)
def write_file(path: str, content: str, *, by: Actor) -> None:
    """Replace a file for a masked reader. A placeholder is never stored over a real value."""
    place, masked = access.writable(path, by=by), file_masks.MASKED
    if (
        masked in content
        and place.is_file()
        and masked not in files.excerpt(place, 0, file_masks.HEAD)
    ):
        raise Refusal(
            f"This would replace values in {path} with {masked}. Write another file, or leave "
            "those parts out."
        )
    files.write(place, content)
