"""Sends messages to one destination: python -m apps.system.senders, with a `SendJob` as input.

It is a process of its own, so that the service never holds Apprise in memory, and so that one
audit hook can check the address of every connection, whichever library makes it.
"""

import hmac
import re
import smtplib
import ssl
import sys
import time
from base64 import b64decode, b64encode
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from email.utils import parseaddr
from functools import partial
from ipaddress import ip_address
from typing import Any
from urllib.parse import parse_qsl, urlencode, urlsplit

from apps.core.errors import Refusal
from apps.system.api import addresses
from apps.system.api.destinations import (
    KEY_PREFIX,
    MailAccount,
    OutgoingMessage,
    SendResult,
    Target,
    WebAddress,
)
from apps.system.api.protocol import SystemMessage

#: For each step of one message, and until no further message is begun.
TIMEOUT_SECONDS, BATCH_SECONDS = 15, 30
_TEAMS_QUERY = {"api-version", "sig", "sp", "sv"}

Send = Callable[[OutgoingMessage], object]
#: What the audit hook has refused, since Apprise swallows the error.
_refused: list[str] = []


class SendJob(SystemMessage):
    target: Target
    messages: list[OutgoingMessage]


def run(job: SendJob) -> SendResult:
    """With no messages, it only checks the target, and connects nowhere."""
    target, sent, deadline = job.target, 0, time.monotonic() + BATCH_SECONDS
    try:
        with _sender(target) as send:
            while sent < len(job.messages) and time.monotonic() < deadline:
                send(job.messages[sent])
                sent += 1
    except Refusal as refusal:
        return SendResult(sent=sent, fault=str(refusal))
    except OSError as error:
        is_recipient = isinstance(error, smtplib.SMTPRecipientsRefused)
        fault = f"{target.host} {_explain(error)}."
        return SendResult(sent=sent, fault=fault, is_recipient_refused=is_recipient)
    return SendResult(sent=sent)


@contextmanager
def _sender(target: WebAddress | MailAccount) -> Iterator[Send]:
    try:
        trust = ssl.create_default_context(cadata=target.authority or None)
    except (ssl.SSLError, TypeError):
        raise Refusal("The certificate authority is not a certificate in PEM form.") from None
    if isinstance(target, MailAccount):
        yield partial(_mail, target, trust)
    elif target.kind == "webhook":
        import httpx

        with httpx.Client(verify=trust, timeout=TIMEOUT_SECONDS, trust_env=False) as client:
            try:
                yield partial(_post, target, client)
            except httpx.HTTPError as error:
                raise _first_cause(error) from None
    else:
        yield _chat(target)


def _mail(account: MailAccount, trust: ssl.SSLContext, message: OutgoingMessage) -> None:
    connect = (
        partial(smtplib.SMTP_SSL, context=trust) if account.security == "tls" else smtplib.SMTP
    )
    with connect(account.server, account.port, timeout=TIMEOUT_SECONDS) as server:
        if account.security == "starttls":
            server.starttls(context=trust)
        if account.username:
            server.login(account.username, account.password)
        server.sendmail(parseaddr(account.sender)[1], [message.to], message.content.encode())


def _post(target: WebAddress, client: Any, message: OutgoingMessage) -> None:
    """Signed as the Standard Webhooks specification says."""
    now, key = str(int(time.time())), b64decode(target.password.removeprefix(KEY_PREFIX))
    signature = hmac.digest(key, f"{message.id}.{now}.{message.content}".encode(), "sha256")
    headers = {
        "content-type": "application/json",
        "user-agent": "Bulkhead",
        "webhook-id": message.id,
        "webhook-timestamp": now,
        "webhook-signature": f"v1,{b64encode(signature).decode()}",
    }
    with client.stream("POST", target.url, content=message.content, headers=headers) as reply:
        if not reply.is_success:
            raise Refusal(f"{target.host} answered with the status {reply.status_code}.")


def _chat(target: WebAddress) -> Send:
    from apprise import Apprise, AppriseAsset

    url, parts = target.url, urlsplit(target.url)
    if target.kind == "ntfy":
        login = {"auth": "token", "token": target.password} if target.password else {}
        options = urlencode({"mode": "private", "image": "no"} | login)
        url = f"{parts.scheme.replace('http', 'ntfy')}://{parts.netloc}{parts.path}?{options}"
    elif target.kind == "teams":
        # Apprise takes options of its own from a query, and one of them reads a file.
        signature = [pair for pair in parse_qsl(parts.query) if pair[0] in _TEAMS_QUERY]
        url = parts._replace(query=urlencode(signature)).geturl()
    # With no address for images, a message has no picture from a third party.
    asset = AppriseAsset(image_url_mask="", image_url_logo="", http_redirects=False)
    asset.app_id = asset.app_desc = "Bulkhead"
    chat = Apprise(asset=asset)
    if not chat.add(url):
        raise Refusal(f"That is not an address of {target.kind}. Copy all of it again.")

    def send(message: OutgoingMessage) -> None:
        if not (result := chat.notify(message.content, body_format="text")):
            # Its own words may hold the address.
            status = re.search(r"error=(\d+)", " ".join(each.message for each in result.logs()))
            what = f"answered with the status {status[1]}" if status else "could not be reached"
            raise Refusal(f"{target.host} {what}.")

    return send


def _first_cause(error: BaseException) -> OSError:
    while not isinstance(error, OSError) and (cause := error.__cause__ or error.__context__):
        error = cause
    return error if isinstance(error, OSError) else OSError()


def _explain(error: OSError) -> str:
    """It quotes nothing that the server said, which could hold a credential."""
    match error:
        case ssl.SSLCertVerificationError():
            return f"has a certificate that cannot be trusted: {error.verify_message.rstrip('.')}"
        case ssl.SSLError():
            return "does not speak TLS on that port"
        case smtplib.SMTPAuthenticationError():
            return "refused the user name or the password"
        case smtplib.SMTPNotSupportedError():
            return "does not offer STARTTLS, or takes no login"
        case smtplib.SMTPRecipientsRefused():
            return "refused the recipient"
        case smtplib.SMTPResponseException():
            return f"refused the message with the code {error.smtp_code}"
        case TimeoutError():
            return f"did not answer within {TIMEOUT_SECONDS} seconds"
    return f"could not be reached: {error.strerror}" if error.strerror else "broke off"


def _check_connection(allow_private: bool, event: str, arguments: tuple[Any, ...]) -> None:
    """It sees the very address that is used, so a name cannot change after the check."""
    if event == "socket.connect" and isinstance(arguments[1], tuple):
        address = ip_address(arguments[1][0])
        if addresses.objection(address, allow_private=allow_private):
            fault = f"{address} is a private or special address, which this may not reach."
            if not addresses.objection(address, allow_private=True):
                fault += " If it is on your own network, say so in the destination."
            _refused.append(fault)
            raise Refusal(fault)


def main() -> None:
    job = SendJob.model_validate_json(sys.stdin.buffer.read())
    sys.addaudithook(partial(_check_connection, job.target.allow_private))
    result = run(job)
    if result.fault and _refused:
        result = SendResult(sent=result.sent, fault=_refused[0])
    print(result.model_dump_json())


if __name__ == "__main__":
    main()
