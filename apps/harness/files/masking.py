"""Telling the secrets in pi's files, and keeping them off the screen."""

import json
import re
from collections.abc import Iterable, Iterator

from apps.harness.files import references, splice, syntax
from apps.harness.shapes import Location

MASK = "********"

_SECRET_HEADER = re.compile(r"auth|key|token|secret|cookie|passw|credential|signature|jwt", re.I)
_SECRET_NAME = re.compile(r"(key|token|secret|password|authorization|^access|^refresh)$", re.I)
_HARMLESS_HEADER = re.compile(
    r"accept|content-type|user-agent|.*(referer|title|version|beta)", re.I
)
_IN_URL = re.compile(r"(?<=://)[^/\s\"]+(?=@)|(?<=[?&])([\w.%-]{1,40}=)[^&\s\"]+")
_LABELLED = re.compile(
    r"""((?:key|token|secret|password|authorization)["']?\s{0,9}[:=]\s{0,9}["']?|bearer\s)"""
    r"""(?!\$|bearer\s)(?:basic\s)?[^\s"',]+""",
    re.I,
)
_KEY_LIKE = re.compile(r"\b(?:sk|pk|gsk|xai|hf|ghp)[-_][\w-]{4,}|\b(?=[A-Za-z_]{0,40}\d)\w{20,}")


def is_secret_header(name: str) -> bool:
    return _SECRET_HEADER.search(name) is not None


def stores_secret(name: str, text: str) -> bool:
    """Whether the file holds a literal key or auth header. A command only fetches one."""
    return any(
        not references.is_command(value) and _is_secret(name, at)
        for at, _, value in _literals(text)
    )


def mask_file(name: str, text: str) -> str:
    """`text` without its secrets, line for line."""
    edits, secrets = [], []
    for at, node, value in _literals(text):
        odd_header = "headers" in at[-2:-1] and not _HARMLESS_HEADER.fullmatch(str(at[-1]))
        if odd_header or _is_secret(name, at):
            edits.append((node.start, node.end, f'"{MASK}"'))
            secrets.append(value)
        elif "://" in value and (masked := mask_url(value)) != value:
            edits.append((node.start, node.end, json.dumps(masked)))
    # People keep their previous key in a comment.
    edits += [(*comment.span(), redact(comment[0], secrets)) for comment in syntax.comments(text)]
    return splice.apply(text, edits)


def mask_url(text: str) -> str:
    return _IN_URL.sub(lambda match: (match[1] or "") + MASK, text)


def redact(text: str, secrets: Iterable[str] = ()) -> str:
    """Free text without `secrets`, and without whatever else looks like one."""
    parts = {form for secret in secrets for form in _forms(secret) if len(form) > 5}
    for part in sorted(parts, key=len, reverse=True):
        text = text.replace(part, MASK)
    return _KEY_LIKE.sub(MASK, _LABELLED.sub(rf"\g<1>{MASK}", mask_url(text)))


def _forms(secret: str) -> Iterator[str]:
    """How a server may repeat a header: whole or without its scheme, and plain or in JSON."""
    for part in (secret, *secret.split(maxsplit=1)[1:]):
        escaped = json.dumps(part)[1:-1]
        yield from (part, escaped, escaped.replace("/", "\\/"))


def _literals(text: str) -> Iterator[tuple[Location, syntax.Node, str]]:
    for at, node in syntax.walk(syntax.parse(text)):
        written = text[node.start : node.end]
        if at and written[0] in '"0123456789':
            value = json.loads(written) if written[0] == '"' else written
            if value and not references.is_reference(value):
                yield at, node, value


def _is_secret(name: str, at: Location) -> bool:
    if name == "auth.json":
        return at[1:] not in (("type",), ("expires",))
    if "headers" in at[-2:-1]:
        return is_secret_header(str(at[-1]))
    return _SECRET_NAME.search(next((s for s in at[::-1] if isinstance(s, str)), "")) is not None
