"""Notices by e-mail. Each person gets one message with all that is new for them."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from functools import partial
from smtplib import SMTPRecipientsRefused

from django.conf import settings
from django.core.mail import EmailMessage
from django.core.mail.backends.base import BaseEmailBackend
from django.core.mail.backends.smtp import EmailBackend
from django.template.loader import render_to_string

from apps.core.actors import Actor
from apps.core.configuration import EmailSettings
from apps.core.errors import Refusal
from apps.core.hooks import Hook
from apps.store import installation, notifications
from apps.store.credentials import read_private
from apps.store.notifications import Notice
from apps.store.provider import StorageProvider

NOTICES_IN_A_MESSAGE = 50
MAX_UNREAD = 500


@dataclass(frozen=True)
class MailServer:
    #: HOST:PORT
    address: str
    sender: str
    #: Where it is set up.
    where: str
    connect: Callable[[], BaseEmailBackend]


MAIL_SERVERS = Hook[Callable[[], MailServer | None]]("MAIL_SERVERS")


def current_server() -> MailServer | None:
    """The one that was set up in the Console, or else that of bulkhead.yaml."""
    for found in filter(None, (find() for find in MAIL_SERVERS)):
        return found
    if (email := settings.HOME.config.email) is None:
        return None
    address, where = f"{email.host}:{email.port}", "`email` in bulkhead.yaml"
    return MailServer(address, email.sender, where, partial(_connect, email))


def send(store: StorageProvider, server: MailServer, staff: Mapping[Actor, str]) -> int:
    """Mail each person at their address, and count the messages. What fails stays unsent."""
    due = {person: found for person in staff if (found := _unsent(store, person))}
    if not due:
        return 0
    refused = []
    try:
        with server.connect() as connection:
            for person, notices in due.items():
                try:
                    connection.send_messages([_message(server, staff[person], notices)])
                except (SMTPRecipientsRefused, ValueError):
                    refused.append(person.name)
                else:
                    _mark_sent(store, notices, person)
    except OSError as error:
        raise Refusal(
            f"The mail server {server.address} cannot be used: "
            f"{str(error).rstrip('.')}. Check {server.where}."
        ) from error
    if refused:
        raise Refusal(f"The address of {', '.join(refused)} was refused. Correct it under Staff.")
    return len(due)


def _unsent(store: StorageProvider, person: Actor) -> list[Notice]:
    unread = notifications.notices(store, person, limit=MAX_UNREAD, unread=True)
    return [each for each in unread if person.name not in each.mailed_to][-NOTICES_IN_A_MESSAGE:]


def _connect(server: EmailSettings) -> EmailBackend:
    password = ""
    if server.password_file:
        path = installation.own_file(server.password_file)
        password = read_private(path, "the mail server's password").rstrip("\r\n")
    return EmailBackend(
        host=server.host,
        port=server.port,
        username=server.username or "",
        password=password,
        use_tls=server.security == "starttls",
        use_ssl=server.security == "tls",
        timeout=20,
    )


def _message(server: MailServer, address: str, notices: Sequence[Notice]) -> EmailMessage:
    first, *others = notices
    subject = f"{len(notices)} notices" if others else first.outside_title
    context = {"notices": notices, "console_url": settings.CONSOLE_URL}
    return EmailMessage(
        f"[Bulkhead] {subject}",
        render_to_string("store/notices.txt", context),
        server.sender,
        [address],
        headers={"Auto-Submitted": "auto-generated"},
    )


def _mark_sent(store: StorageProvider, notices: Sequence[Notice], person: Actor) -> None:
    def sent(notice: Notice) -> Notice:
        return notice.delivered(mailed_to=(*notice.mailed_to, person.name))

    for notice in notices:
        Notice.update(store, notice.key, sent)
