"""Notices for staff. They appear in the Console's inbox, and go by e-mail where that is set up."""

from collections.abc import Iterable
from contextlib import suppress
from hashlib import sha256
from itertools import islice
from typing import Annotated

from django.conf import settings
from django.db import transaction
from pydantic import Field

from apps.core import channels
from apps.core.actors import Actor, StaffRole
from apps.core.channels import Channel
from apps.core.surfaces import Database
from apps.store import installation
from apps.store.credentials import redact
from apps.store.errors import Unreadable, Unstorable
from apps.store.namespaces import Namespace
from apps.store.provider import StorageProvider
from apps.store.records import Moment, NoticeId, Record, now

TITLE_LENGTH, BODY_LENGTH = 200, 4000
NOTICES = f"{Namespace.NOTIFICATIONS}{NoticeId.prefix}_"
SUBJECTS = f"{Namespace.NOTIFICATIONS}about:"
#: The agent cannot write to `notifications:`, so it asks here and the Console passes it on.
REQUESTS = f"{Namespace.AUDIT}notice:"
REQUESTS_AT_ONCE = 20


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

    def is_for(self, person: Actor) -> bool:
        return person.name == self.to if self.to else person.has(self.rank)

    def waits_for(self, person: Actor) -> bool:
        return self.is_for(person) and not self.settled and person.name not in self.read_by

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
    link: str = "",
    rank: StaffRole = StaffRole.ADMIN,
    to: str = "",
    key: str | None = None,
    other_keys: Iterable[str] = (),
    store: StorageProvider | None = None,
) -> None:
    """Tell the staff of `rank` and above, or only `to`. It commits with the caller's transaction.

    `title` and `body` are plain text, and are cut if long. `link` is a path in the Console, as
    `reverse` gives it. Of the calls with one `key`, such as "request:12", only the first notifies.
    `other_keys` are of more things that a notice from the Console tells of, for `is_known`.
    A notice from the agent's process appears a few seconds later, marked as the agent's.
    """
    store = store or installation.current()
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
        _post(store, Notice(**dict(request), to=to))
        for other in other_keys:
            NoticeSubject(subject=_subject_of(other), notice=request.id).add(store)


def is_known(key: str) -> bool:
    """Whether a notice that is still kept has this key."""
    return installation.current().get(SUBJECTS + _subject_of(key)) is not None


def settle(key: str, *, store: StorageProvider | None = None) -> None:
    """Say that the notice with `key` needs nobody any more, as when a request has been decided."""
    if installation.is_agent():
        return
    store = store or installation.current()
    for subject in (_subject_of(key), _agents(_subject_of(key))):
        with suppress(Unreadable):
            if found := NoticeSubject.load(store, SUBJECTS + subject):
                notice = Namespace.NOTIFICATIONS + found.notice
                Notice.update(store, notice, lambda notice: notice.delivered(settled=True))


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
        if notice.subject is None or NoticeSubject(subject=notice.subject, notice=notice.id).add(
            store
        ):
            notice.save(store)


def _subject_of(key: str) -> str:
    return sha256(key.encode(errors="replace")).hexdigest()


def _agents(subject: str) -> str:
    """The agent's subjects are apart, so that it cannot silence a notice by using its key first."""
    return sha256(b"\xff" + subject.encode()).hexdigest()


def _fit(text: str, most: int) -> str:
    text = redact(text.encode(errors="replace").decode())
    return text if len(text) <= most else text[: most - 1] + "…"
