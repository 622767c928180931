"""What pi makes of a key or a header: `$VAR` expands, `$$` and `$!` escape, `!` runs a command."""

import os
import re
from collections.abc import Mapping

from apps.core.errors import Refusal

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
