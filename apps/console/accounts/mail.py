"""Links by e-mail, where that is set up."""

from django.conf import settings
from django.core.mail import EmailMessage
from django.template.loader import render_to_string

from apps.console.accounts.links import Issued
from apps.core.errors import Refusal
from apps.store.mail import connect


def is_set_up() -> bool:
    return settings.HOME.config.email is not None


def send(issued: Issued) -> bool:
    """Mail the link to its person. False if there is no mail server or no address."""
    server, link = settings.HOME.config.email, issued.link
    if server is None or not link.person.email:
        return False
    message = EmailMessage(
        "[Bulkhead] " + ("You are invited" if link.is_invitation else "Choose a new password"),
        render_to_string("accounts/link.txt", {"link": link, "url": issued.url}),
        server.sender,
        [link.person.email],
        headers={"Auto-Submitted": "auto-generated"},
    )
    try:
        connect(server).send_messages([message])
    except (OSError, ValueError) as error:
        raise Refusal(
            f"The link could not be mailed to {link.person.email} through "
            f"{server.host}:{server.port}: {str(error).rstrip('.')}."
        ) from error
    return True
