"""Keys in pi's files: how pi reads one, which values are secret, and hiding those.

In a key or a header, `$VAR` expands, `$$` and `$!` escape, and a leading `!` runs a command.
"""

import json
import os
import re
from collections.abc import Iterable, Iterator, Mapping

from apps.core.errors import Refusal
from apps.harness.files import json_edit
from apps.harness.files.validation import Location

VARIABLE = r"[A-Za-z_][A-Za-z0-9_]*"
_PART = re.compile(rf"\$(?:([$!])|\{{({VARIABLE})\}}|\{{[^}}]*\}}|({VARIABLE}))")
_ONLY_VARIABLE = re.compile(rf"((?i:bearer|basic|token) )?\$(\{{{VARIABLE}\}}|{VARIABLE})")


def is_command(value: str) -> bool:
    return value.startswith("!")


def is_reference(value: str) -> bool:
    """Whether `value` only names a variable, so that the file holds no part of the secret."""
    return _ONLY_VARIABLE.fullmatch(value) is not None


def variables(value: str) -> list[str]:
    names = (match[2] or match[3] for match in _PART.finditer(value))
    return [] if is_command(value) else [name for name in dict.fromkeys(names) if name]


def unset(value: str, extra: Mapping[str, str] | None = None) -> list[str]:
    return [name for name in variables(value) if not _lookup(name, extra)]


def resolve(value: str, extra: Mapping[str, str] | None = None) -> str:
    if is_command(value):
        raise Refusal("a !command supplies its key or a header, and the harness runs no commands")
    if missing := unset(value, extra):
        raise Refusal(
            f"${missing[0]} is not set" if is_reference(value) else "a variable is not set"
        )

    def expand(match: re.Match[str]) -> str:
        name = match[2] or match[3]
        return _lookup(name, extra) if name else match[1] or match[0]

    return _PART.sub(expand, value)


def for_secret(secret: str) -> str:
    """What to store so that pi sends `secret` as it was typed. `$VAR` stays a reference."""
    refuse_command(secret)
    if not secret or not (secret.isascii() and secret.isprintable()):
        raise Refusal(
            "A key is one line of plain ASCII text. Copy it again, without anything else."
        )
    return secret if is_reference(secret) else secret.replace("$", "$$")


def for_variable(name: str) -> str:
    if not re.fullmatch(VARIABLE, name.removeprefix("$")):
        raise Refusal(
            "Give the name of an environment variable, such as ACME_API_KEY, not its value."
        )
    return f"${name.removeprefix('$')}"


def refuse_command(value: str) -> None:
    if is_command(value):
        raise Refusal(
            "pi would run a value that starts with ! as a command, so the harness does not write "
            "one. Give the key itself, or keep it in an environment variable and name that."
        )


def _lookup(name: str, extra: Mapping[str, str] | None) -> str:
    return (extra or {}).get(name) or os.environ.get(name, "")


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
    return any(not is_command(value) and _is_secret(name, at) for at, _, value in _literals(text))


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
    edits += [
        (*comment.span(), redact(comment[0], secrets)) for comment in json_edit.comments(text)
    ]
    return json_edit.apply_edits(text, edits)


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


def _literals(text: str) -> Iterator[tuple[Location, json_edit.JsonNode, str]]:
    for at, node in json_edit.walk(json_edit.parse_positions(text)):
        written = text[node.start : node.end]
        if at and written[0] in '"0123456789':
            value = json.loads(written) if written[0] == '"' else written
            if value and not is_reference(value):
                yield at, node, value


def _is_secret(name: str, at: Location) -> bool:
    if name == "auth.json":
        return at[1:] not in (("type",), ("expires",))
    if "headers" in at[-2:-1]:
        return is_secret_header(str(at[-1]))
    return _SECRET_NAME.search(next((s for s in at[::-1] if isinstance(s, str)), "")) is not None
