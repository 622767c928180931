"""The mail server that was set up in the Console, whose password only the system service has."""

from collections.abc import Sequence
from smtplib import SMTPRecipientsRefused

from django.core.mail import EmailMessage
from django.core.mail.backends.base import BaseEmailBackend
from django.core.mail.message import sanitize_address

from apps.core.errors import Refusal
from apps.notices.models import Destination
from apps.store.mail import MailServer
from apps.system.api.destinations import OutgoingMessage


def server() -> MailServer | None:
    found = Destination.objects.filter(kind=Destination.Kind.EMAIL).first()
    if found is None:
        return None
    where = f"{found} under Destinations"
    return MailServer(found.host, found.options["sender"], where, lambda: SystemBackend(found))


class SystemBackend(BaseEmailBackend):
    """It fails as Django's SMTP backend does."""

    def __init__(self, destination: Destination) -> None:
        super().__init__()
        self.destination = destination

    def send_messages(self, email_messages: Sequence[EmailMessage]) -> int:
        from apps.notices import delivery  # The idle worker loads this module.

        messages = [
            OutgoingMessage(
                content=each.message().as_string().replace("\n", "\r\n"),
                to=sanitize_address(to, "utf-8"),
            )
            for each in email_messages
            for to in each.recipients()
        ]
        try:
            result = delivery.send(self.destination.name, messages)
        except Refusal as refusal:
            raise OSError(str(refusal)) from refusal
        if result.is_recipient_refused:
            raise SMTPRecipientsRefused({messages[result.sent].to: (550, b"refused")})
        delivery.record(self.destination, result.fault)
        if result.sent < len(messages):
            raise OSError(result.fault or "There was no time left to send it.")
        return len(email_messages)
