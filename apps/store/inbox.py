"""One person's view of the notices."""

from collections.abc import Iterator
from itertools import islice

from apps.core.actors import Actor
from apps.store.namespaces import Namespace
from apps.store.notifications import NOTICES, Notice
from apps.store.provider import StorageProvider
from apps.store.records import NoticeId

#: Every page of the Console counts unread notices, so it looks no further back than this.
RECENT = 500


def notices(store: StorageProvider, person: Actor, *, after: str = "") -> Iterator[Notice]:
    """Newest first, starting past the key `after`."""
    return (each for each in Notice.scan(store, NOTICES, after=after) if each.is_for(person))


def count_unread(store: StorageProvider, person: Actor) -> int:
    return sum(each.waits_for(person) for each in islice(Notice.scan(store, NOTICES), RECENT))


def mark_read(store: StorageProvider, notice_id: NoticeId, *, by: Actor) -> Notice | None:
    """Return the notice, unless it is gone or is not for this person."""

    def read(notice: Notice) -> Notice:
        if not notice.waits_for(by):
            return notice
        return notice.delivered(read_by=(*notice.read_by, by.name))

    notice = Notice.update(store, Namespace.NOTIFICATIONS + notice_id, read)
    return notice if notice and notice.is_for(by) else None


def mark_all_read(store: StorageProvider, *, newest: NoticeId, by: Actor) -> None:
    """A notice that came after `newest`, the first one that was shown, stays unread."""
    for notice in notices(store, by):
        if notice.id >= newest and notice.waits_for(by):
            mark_read(store, notice.id, by=by)
