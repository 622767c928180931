"""Comments that staff write. They wait in the same queue as visitors'."""

from apps.bridge.forms import EntryForm
from apps.bridge.models import Entry
from apps.core.actors import Actor, StaffRole
from apps.core.errors import Refusal
from apps.site.models import Page


def queue(slug: str, body: str, *, author: str = "", by: Actor) -> Entry:
    by.require(StaffRole.MEMBER, "write a comment")
    if not Page.objects.filter(slug=slug, comments=True).exists():
        raise Refusal(
            f"There is no live page {slug!r} that takes comments. Publish it with "
            "`comments: true` in its front matter."
        )
    form = EntryForm({"body": body, "author": author})
    if not form.is_valid():
        raise Refusal(" ".join(str(error) for errors in form.errors.values() for error in errors))
    return Entry.objects.create(slug=slug, queued_by=by.name, **form.entry)
