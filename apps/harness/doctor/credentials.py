"""Keys and headers that do not say what their owner thinks they say."""

import os
import re
from collections.abc import Iterator
from functools import partial
from typing import Any

from apps.harness.doctor.findings import ERROR, WARNING, Finding
from apps.harness.files import references
from apps.harness.files.masking import is_secret_header
from apps.harness.files.plan import Plan
from apps.harness.files.schema import AUTH, MODELS
from apps.harness.setup import builtin, defaults, keys

_VARIABLE_NAME = re.compile(r"[A-Z][A-Z0-9]{0,15}(_[A-Z0-9]{1,16})+")


def examine(plan: Plan) -> Iterator[Finding]:
    for name, entry in plan.auth.items():
        yield from _value(AUTH, f"The key of {name}", entry, "key", entry.get("env", {}))
    for name, entry in plan.providers.items():
        env = plan.auth.get(name, {}).get("env", {})
        if name not in plan.auth:
            yield from _value(MODELS, f"The key of {name}", entry, "apiKey", env)
        for holder in (entry, *entry.get("models", []), *entry.get("modelOverrides", {}).values()):
            for header in (headers := holder.get("headers", {})):
                label = f"The header {header} of {name}"
                yield from _value(MODELS, label, headers, header, env, is_secret_header(header))
        yield from _placement(plan, name, entry)


def _value(
    file: str,
    label: str,
    holder: dict[str, Any],
    key: str,
    env: dict[str, str],
    secret: bool = True,
) -> Iterator[Finding]:
    value = holder.get(key, "")
    missing = references.unset(value, env)
    if references.is_command(value):
        message = f"{label} is a !command, which pi runs in a shell. The harness never runs it."
        yield Finding(WARNING, file, message)
    elif missing and (references.is_reference(value) or not secret):
        yield Finding(ERROR, file, f"{label} needs ${missing[0]}, which is not set. Export it.")
    elif missing:
        # What follows the $ may be the rest of a key, so it is not shown.
        message = f"{label} holds a $ that pi reads as a variable, which is not set."
        yield Finding(ERROR, file, f"{message} Export it, or write $$ for a dollar sign.")
    elif secret and _looks_like_variable(value):
        message = f"{label} is the bare name {value}, which pi sends as it is. Write ${value}."
        level = ERROR if value in os.environ else WARNING
        yield Finding(level, file, message, partial(holder.update, {key: f"${value}"}))
    elif secret and value != value.strip():
        message = f"{label} starts or ends with white space. Remove that."
        yield Finding(WARNING, file, message, partial(holder.update, {key: value.strip()}))


def _looks_like_variable(value: str) -> bool:
    if not _VARIABLE_NAME.fullmatch(value):
        return False
    return value in os.environ or value.endswith(("_KEY", "_TOKEN", "_SECRET"))


def _placement(plan: Plan, name: str, entry: dict[str, Any]) -> Iterator[Finding]:
    custom, stored = name not in builtin.PROVIDERS, plan.auth.get(name)
    if stored is not None and entry.get("apiKey"):
        message = f"{name} has a key here and an entry in auth.json, which wins."
        yield Finding(WARNING, MODELS, f"{message} Remove the one that you don't mean.")
    elif custom and stored and stored.keys() == {"type", "key"}:
        message = f"{name} is a custom provider, so its key belongs in models.json. Move it."
        move = None if references.is_command(stored["key"]) else partial(_move, plan, name)
        yield Finding(WARNING, AUTH, message, move)
    elif custom and entry.get("models") and keys.effective(plan, name) is None:
        yield Finding(WARNING, MODELS, defaults.lacks_key(plan, name) or "")


def _move(plan: Plan, name: str) -> None:
    plan.providers[name]["apiKey"] = plan.auth.pop(name)["key"]
