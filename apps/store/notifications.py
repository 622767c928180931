"""Notices for staff. They appear in the Console, and go by e-mail where that is set up.

A title or a body may quote data. So what leaves Bulkhead is a headline in its own words.

A notice may be encrypted, so its audience and its readers are also in an index of keys, which
PostgreSQL can join and count without reading a notice.
"""

from collections.abc import Callable, Iterable
from contextlib import suppress
from hashlib import sha256
from itertools import islice
from typing import Annotated, Any

from django.conf import settings
from django.db import transaction
from django.db.models import Exists, Func, OuterRef, Q, QuerySet, TextField, Value
from django.db.models.functions import Concat
from pydantic import Field

from apps.core import channels
from apps.core.actions import action
from apps.core.actors import Actor, StaffRole
from apps.core.channels import Channel
from apps.core.hooks import Hook
from apps.core.surfaces import Database
from apps.store import installation
from apps.store.credentials import redact
from apps.store.errors import Unreadable, Unstorable
from apps.store.models import Closed
from apps.store.namespaces import Namespace
from apps.store.provider import StorageProvider
from apps.store.records import Moment, NoticeId, Record, Timestamped, now

TITLE_LENGTH, BODY_LENGTH = 200, 4000
NOTICES = f"{Namespace.NOTIFICATIONS}{NoticeId.prefix}_"
SUBJECTS = f"{Namespace.NOTIFICATIONS}about:"
#: The agent cannot write to `notifications:`, so it asks here and the Console passes it on.
REQUESTS = f"{Namespace.AUDIT}notice:"
REQUESTS_AT_ONCE = 20
PAGE = "/notices/"
#: Each is called with a new notice, in its transaction.
AFTER_NOTICE = Hook[Callable[["Notice"], None]]("AFTER_NOTICE")

#: Under it are `to:AUDIENCE:ID`, `read:PERSON:ID` and `settled:ID`.
INDEX = f"{Namespace.NOTIFICATIONS}index:"
#: It is there once the notices of version 0.1.0, which had no index, have been added.
INDEXED = f"{Namespace.NOTIFICATIONS}indexed"


class NoticeText(Record):
    id: NoticeId
    title: Annotated[str, Field(min_length=1, max_length=TITLE_LENGTH, pattern=r"^[^\r\n]*$")]
    body: Annotated[str, Field(max_length=BODY_LENGTH)] = ""
    #: A path in the Console. Browsers take // and /\ for another host.
    link: Annotated[str, Field(max_length=2000, pattern=r"^(/([!-.0-\[\]-~][!-~]*)?)?$")] = ""
    rank: StaffRole = StaffRole.ADMIN
    #: The hash of the caller's key.
    subject: Annotated[str, Field(pattern=r"^[0-9a-f]{64}$")] | None = None


class AgentNotice(NoticeText):
    @property
    def key(self) -> str:
        return REQUESTS + self.id


class Notice(NoticeText):
    from_agent: bool = False
    headline: str = ""
    #: The one person whom it is for. Then `rank` does not count.
    to: str = ""
    read_by: tuple[str, ...] = ()
    mailed_to: tuple[str, ...] = ()
    #: When it first reached someone, or ceased to matter. Retention counts from here.
    delivered_at: Moment | None = None
    settled: bool = False

    @property
    def key(self) -> str:
        return Namespace.NOTIFICATIONS + self.id

    @property
    def outside_title(self) -> str:
        return "The agent has left a notice" if self.from_agent else self.headline or "A new notice"

    @property
    def outside_link(self) -> str:
        """The agent could put a value in a link of its own."""
        return PAGE if self.from_agent else self.link or PAGE

    def is_for(self, person: Actor) -> bool:
        return person.name == self.to if self.to else self.rank in _ranks_of(person)

    def waits_for(self, person: Actor) -> bool:
        return self.is_for(person) and not self.settled and person.name not in self.read_by

    def index(self) -> dict[str, str]:
        """Its entries in the index. They are only ever added, so writers cannot conflict."""
        places = [f"to:{_person(self.to) if self.to else self.rank}"]
        places += [f"read:{_person(name)}" for name in self.read_by] + ["settled"] * self.settled
        return {
            f"{INDEX}{place}:{self.id}": Timestamped(at=self.at).model_dump_json()
            for place in places
        }

    def delivered(self, **changes: object) -> "Notice":
        return self.changed(delivered_at=self.delivered_at or now(), **changes)


class NoticeSubject(Record):
    """Marks a thing as notified, for as long as its notice is kept."""

    subject: str
    notice: NoticeId

    @property
    def key(self) -> str:
        return SUBJECTS + self.subject


def notify(
    title: str,
    body: str = "",
    *,
    headline: str = "",
    link: str = "",
    rank: StaffRole = StaffRole.ADMIN,
    to: str = "",
    key: str | None = None,
    other_keys: Iterable[str] = (),
) -> None:
    """Tell the staff of `rank` and above, or only `to`. It commits with the caller's transaction.

    `title` and `body` are plain text, and are cut if long. `link` is a path in the Console, as
    `reverse` gives it. Of the calls with one `key`, such as "request:12", only the first notifies.
    `headline` stands for both by e-mail and in a chat, so it holds nothing that anyone typed.
    `other_keys` are of more things that a notice from the Console tells of, for `is_known`.
    A notice from the agent's process appears a few seconds later, marked as the agent's.
    """
    store = installation.current()
    request = AgentNotice(
        id=NoticeId.new(),
        title=_fit(" ".join(title.split()), TITLE_LENGTH),
        body=_fit(body, BODY_LENGTH),
        link=link.removeprefix(settings.CONSOLE_URL),
        rank=rank,
        subject=None if key is None else _subject_of(key),
    )
    if installation.is_agent():
        request.save(store)
        channels.notify(Channel.NOTICES)
    else:
        _post(store, Notice(**dict(request), headline=headline[:TITLE_LENGTH], to=to))
        for other in other_keys:
            NoticeSubject(subject=_subject_of(other), notice=request.id).add(store)


def is_known(key: str) -> bool:
    """Whether a notice that is still kept has this key."""
    return installation.current().get(SUBJECTS + _subject_of(key)) is not None


def settle(key: str) -> None:
    """Say that the notice with `key` needs nobody any more, as when a request has been decided."""
    if installation.is_agent():
        return
    store = installation.current()
    for subject in (_subject_of(key), _agents(_subject_of(key))):
        with suppress(Unreadable):
            if found := NoticeSubject.load(store, SUBJECTS + subject):
                _update(store, found.notice, lambda notice: notice.delivered(settled=True))


def forget_those_to(name: str) -> None:
    """Take the notices that were for this one person off their list."""
    Closed.objects.filter(key__startswith=f"{INDEX}to:{_person(name)}:").delete()


def pass_on_requests(store: StorageProvider) -> None:
    """Turn the agent's requests into notices, under ids that it did not choose."""
    newest_first = list(islice(AgentNotice.scan(store, REQUESTS), REQUESTS_AT_ONCE))
    for request in reversed(newest_first):
        subject = request.subject and _agents(request.subject)
        ours = {"id": NoticeId.new(), "at": now(), "subject": subject, "from_agent": True}
        with suppress(Unstorable), transaction.atomic(using=Database.CONSOLE.alias):
            held = store.get(request.key)
            if held is not None and store.compare_and_set(request.key, held, None):
                _post(store, Notice(**dict(request) | ours))


def _post(store: StorageProvider, notice: Notice) -> None:
    with transaction.atomic(using=Database.CONSOLE.alias):
        subject = notice.subject
        if subject is None or NoticeSubject(subject=subject, notice=notice.id).add(store):
            store.set_many({notice.key: notice.to_json()} | notice.index())
            for then in AFTER_NOTICE:
                then(notice)


def _subject_of(key: str) -> str:
    return sha256(key.encode(errors="replace")).hexdigest()


def _agents(subject: str) -> str:
    """The agent's subjects are apart, so that it cannot silence a notice by using its key first."""
    return sha256(b"\xff" + subject.encode()).hexdigest()


def _fit(text: str, most: int) -> str:
    text = redact(text.encode(errors="replace").decode())
    return text if len(text) <= most else text[: most - 1] + "…"


def notices(
    store: StorageProvider, person: Actor, *, after: str = "", limit: int = 50, unread: bool = False
) -> list[Notice]:
    """Newest first, starting past the key `after`."""
    found = _unread(store, person) if unread else _addressed_to(store, person)
    later = found.filter(notice__gt=after.removeprefix(Namespace.NOTIFICATIONS)).order_by("notice")
    return Notice.load_many(store, [Namespace.NOTIFICATIONS + id for id in later[:limit]])


def count_unread(store: StorageProvider, person: Actor) -> int:
    return _unread(store, person).count()


@action("read a notice", agent=False, limited=True)
def mark_read(notice_id: NoticeId, *, by: Actor) -> Notice | None:
    """Return the notice, unless it is gone or is not for this person."""
    by.require_writable("mark a notice as read")

    def read(notice: Notice) -> Notice:
        if not notice.waits_for(by):
            return notice
        return notice.delivered(read_by=(*notice.read_by, by.name))

    notice = _update(installation.current(), notice_id, read)
    return notice if notice and notice.is_for(by) else None


@action("read the notices", agent=False, limited=True)
def mark_all_read(newest: NoticeId, *, by: Actor) -> None:
    """A notice that came after `newest`, the first one that was shown, stays unread."""
    for notice_id in _unread(installation.current(), by).filter(notice__gte=newest):
        with suppress(Unreadable):
            mark_read(NoticeId(notice_id), by=by)


def _addressed_to(store: StorageProvider, person: Actor) -> QuerySet[Any, str]:
    if not store.has(INDEXED):
        for notice in Notice.scan(store, NOTICES):
            store.set_many(notice.index())
        store.set(INDEXED, Timestamped(at=now()).model_dump_json())
    audiences = [_person(person.name), *_ranks_of(person)]
    under = Q(*(("key__startswith", f"{INDEX}to:{each}:") for each in audiences), _connector=Q.OR)
    notice_id = Func("key", Value(":"), Value(5), function="split_part", output_field=TextField())
    found = Closed.objects.filter(under).annotate(notice=notice_id)
    return found.filter(_has_key(Namespace.NOTIFICATIONS.value)).values_list("notice", flat=True)


def _ranks_of(person: Actor) -> list[StaffRole]:
    """A notice for a rank may tell of any app, so whoever is limited gets only their own."""
    return [] if person.is_limited else list(filter(person.has, StaffRole))


def _unread(store: StorageProvider, person: Actor) -> QuerySet[Any, str]:
    read, settled = _has_key(f"{INDEX}read:{_person(person.name)}:"), _has_key(f"{INDEX}settled:")
    return _addressed_to(store, person).filter(~read, ~settled)


def _has_key(prefix: str) -> Exists:
    key = Concat(Value(prefix), OuterRef("notice"), output_field=TextField())
    return Exists(Closed.objects.filter(key=key))


def _update(
    store: StorageProvider, notice_id: str, change: Callable[[Notice], Notice]
) -> Notice | None:
    with transaction.atomic(using=Database.CONSOLE.alias):
        if notice := Notice.update(store, Namespace.NOTIFICATIONS + notice_id, change):
            store.set_many(notice.index())
    return notice


def _person(name: str) -> str:
    """A name may be too long for a key, or be that of a role."""
    return sha256(name.encode()).hexdigest()[:32]
