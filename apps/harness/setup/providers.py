"""Adding, changing and removing the providers in models.json."""

import re
from collections.abc import Iterable
from typing import Any

from apps.core.errors import NotFound, Refusal
from apps.harness.files import credentials
from apps.harness.files.edits import ConfigEdit
from apps.harness.setup import addresses, builtin, defaults, keys


def add(plan: ConfigEdit, name: str, url: str, api: str | None = None) -> None:
    if name in plan.providers:
        raise Refusal(f"{name} exists already. Change it with `bulkhead pi provider set {name}`.")
    if not re.fullmatch(r"\w[\w.-]{0,99}", name):
        raise Refusal("A provider's name is made of letters, digits, dots, dashes and underscores.")
    plan.provider_entry(name)
    change(
        plan, name, url=url, api=api or (None if name in builtin.PROVIDERS else builtin.STYLES[0])
    )


def go_without_key(plan: ConfigEdit, name: str) -> None:
    """For a provider that was added with no key. A server on this machine seldom wants one."""
    if keys.effective(plan, name):
        return
    if name not in builtin.PROVIDERS and addresses.is_loopback(plan.providers[name]["baseUrl"]):
        keys.store(plan, name, keys.PLACEHOLDER)
    else:
        plan.warnings.append(f"pi hides {name} until it has a key: bulkhead pi key set {name}")


def change(plan: ConfigEdit, name: str, *, url: str | None = None, api: str | None = None) -> None:
    if url is None and api is None:
        return
    entry = _entry(plan, name)
    if api is not None and api not in builtin.APIS:
        raise Refusal(f"pi has no API called {api}. Choose one of {', '.join(builtin.APIS)}.")
    known = builtin.PROVIDERS.get(name, builtin.Builtin())
    if written := entry.get("baseUrl") if url is None else addresses.require(url):
        right = addresses.corrected(written, api or entry.get("api") or known.api)
        if right != written:
            plan.warnings.append(f"pi adds the rest of the path itself, so the address is {right}.")
        _move(plan, name, entry.get("baseUrl") or known.base_url, right)
    if api is not None:
        entry["api"] = api


def set_header(plan: ConfigEdit, name: str, header: str, stored: str | None) -> None:
    """`stored` is in pi's notation, and None removes the header."""
    if not re.fullmatch(r"[\w!#$%&'*+.^`|~-]+", header, re.ASCII):
        raise Refusal("Write a header as 'Name: value', with no spaces in the name.")
    entry = _entry(plan, name)
    headers = entry.setdefault("headers", {})
    header = next((known for known in headers if known.lower() == header.lower()), header)
    if stored is not None:
        credentials.refuse_command(stored)
        if not (stored.isascii() and stored.isprintable()):
            raise Refusal(f"The value of {header} must be one line of plain ASCII text.")
        headers[header] = stored
    elif headers.pop(header, None) is None:
        raise NotFound(f"{name} has no header {header}.")
    if not headers:
        del entry["headers"]


def set_typed_headers(plan: ConfigEdit, name: str, headers: Iterable[str]) -> None:
    """Each is `Name: value`, from a command line."""
    for typed in headers:
        header, colon, value = (part.strip() for part in typed.partition(":"))
        if not colon:
            raise Refusal("Write a header as 'Name: value'.")
        set_header(plan, name, header, value)
        if credentials.is_secret_header(header) and not credentials.is_reference(value):
            raise Refusal(
                f"{header} carries a secret, which an argument leaves in the shell's history. "
                f"Write '{header}: $VARIABLE', or run "
                f"`bulkhead pi key set {name} --header {header}`."
            )


def set_developer_role(plan: ConfigEdit, name: str, supported: bool) -> None:
    entry = _entry(plan, name)
    entry.setdefault("compat", {})["supportsDeveloperRole"] = supported
    for model in entry.get("models", []):
        if "supportsDeveloperRole" in model.get("compat", {}):
            model["compat"]["supportsDeveloperRole"] = supported


def remove(plan: ConfigEdit, name: str) -> None:
    if plan.providers.pop(name, None) is None:
        raise NotFound(
            f"models.json has no provider {name}. `bulkhead pi provider list` shows yours, and "
            "`bulkhead pi key remove` signs out of a built-in one."
        )
    if name not in builtin.PROVIDERS:
        plan.auth.pop(name, None)
        defaults.forget(plan, name)


def listing(plan: ConfigEdit) -> list[dict[str, Any]]:
    """Those in models.json, and the built-in ones that have a key."""
    rows = []
    for name in dict.fromkeys([*plan.providers, *builtin.PROVIDERS]):
        entry, key = plan.providers.get(name, {}), keys.effective(plan, name)
        known = builtin.PROVIDERS.get(name, builtin.Builtin())
        if name in plan.providers or key:
            rows.append(
                {
                    "name": name,
                    "builtin": name in builtin.PROVIDERS,
                    "api": entry.get("api") or known.api,
                    "url": credentials.mask_url(entry.get("baseUrl") or known.base_url),
                    "key": key and key.description,
                    "models": len(entry.get("models", [])),
                }
            )
    return rows


def _entry(plan: ConfigEdit, name: str) -> dict[str, Any]:
    keys.require_provider(plan, name)
    return plan.provider_entry(name)


def _move(plan: ConfigEdit, name: str, previous: str, url: str) -> None:
    entry, origin = plan.providers[name], addresses.origin(url)
    entry["baseUrl"] = url
    if origin == addresses.origin(previous):
        return
    if previous and keys.effective(plan, name):
        plan.warnings.append(f"From now on, the key of {name} is sent to {origin}.")
    if addresses.is_exposed(url):
        plan.warnings.append("http:// is not encrypted: the network can read keys and prompts.")
    if isinstance(entry.get("credentialPolicy"), dict):
        entry["credentialPolicy"]["authorizedOrigin"] = origin
