"""A mail server on loopback that keeps what it is sent."""

import email
import email.policy
from contextlib import contextmanager

from aiosmtpd.controller import Controller
from aiosmtpd.smtp import AuthResult

from tests.installation import free_ports

LOGIN = (b"bulkhead", b"pass word")


class Mailbox:
    def __init__(self, port):
        self.port, self.messages, self.logins = port, [], []

    def authenticate(self, server, session, envelope, mechanism, given):
        self.logins.append(tuple(given))
        return AuthResult(success=tuple(given) == LOGIN, handled=False)

    async def handle_RCPT(self, server, session, envelope, address, options):  # noqa: N802
        if address.startswith("nobody@"):
            return "550 unknown"
        envelope.rcpt_tos.append(address)
        return "250 ok"

    async def handle_DATA(self, server, session, envelope):  # noqa: N802
        message = email.message_from_bytes(envelope.content, policy=email.policy.default)
        self.messages.append(message)
        return "250 ok"


@contextmanager
def serving(security="none", tls=None):
    """With TLS it takes mail only after a login."""
    mailbox = Mailbox(*free_ports(1))
    options = {
        "none": {},
        "starttls": {"tls_context": tls, "require_starttls": True, "auth_required": True},
        "tls": {"ssl_context": tls, "auth_required": True},
    }[security]
    controller = Controller(
        mailbox,
        "127.0.0.1",
        mailbox.port,
        authenticator=mailbox.authenticate,
        auth_require_tls=security == "starttls",
        server_hostname="mail.test",
        **options,
    )
    controller.start()
    try:
        yield mailbox
    finally:
        controller.stop()
