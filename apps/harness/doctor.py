"""Finding what makes pi reject or misuse its configuration."""

import os
import re
import shutil
from collections import Counter
from collections.abc import Callable, Iterator
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass, field
from functools import partial, reduce
from operator import getitem
from typing import TYPE_CHECKING, Any

from apps.core.errors import Refusal
from apps.harness import health
from apps.harness.files import credentials, documents, json_edit, schema, state, validation
from apps.harness.files.credentials import is_secret_header, mask_url
from apps.harness.files.documents import ConfigFile
from apps.harness.files.edits import ConfigEdit
from apps.harness.files.schema import AUTH, MODELS, SETTINGS
from apps.harness.files.validation import Number
from apps.harness.network import endpoints
from apps.harness.network.endpoints import ProviderEndpoint
from apps.harness.setup import addresses, builtin, defaults, keys, packages, profiles, providers
from apps.harness.turns import fallback

if TYPE_CHECKING:
    from apps.harness.network.probe import ProviderProbe

ERROR, WARNING, INFO = "error", "warning", "info"


@dataclass(frozen=True)
class ConfigFault:
    level: str
    file: str
    message: str
    #: Edits the plan that was examined. Only what needs no guess has a fix.
    fix: Callable[[], object] | None = None


@dataclass
class Checkup:
    of_files: list[ConfigFault] = field(default_factory=list)
    of_providers: list[ConfigFault] = field(default_factory=list)
    probes: "list[ProviderProbe]" = field(default_factory=list)

    @property
    def findings(self) -> list[ConfigFault]:
        everything = [*self.of_files, *self.of_providers]
        return sorted(everything, key=lambda finding: (ERROR, WARNING, INFO).index(finding.level))

    @property
    def ok(self) -> bool:
        return all(finding.level != ERROR for finding in self.findings)

    def fix(self) -> None:
        for finding in self.findings:
            if finding.fix:
                finding.fix()

    def after_fixing(self, plan: ConfigEdit) -> "Checkup":
        """The files are read again. Probes cost money, so what they found stands unless fixed."""
        remaining = [finding for finding in self.of_providers if not finding.fix]
        return Checkup(examine(plan).of_files, remaining, self.probes)


def examine(plan: ConfigEdit, *, probe_timeout: float | None = None) -> Checkup:
    """Look at the files, and with a timeout at the providers too."""
    checkup = Checkup()
    for name in schema.TYPES:
        checkup.of_files += _check_file(plan, name)
    if unusable := [name for name in schema.TYPES if not _usable(plan, name)]:
        message = "The checks that depend on this file wait until it is corrected."
        checkup.of_files += [ConfigFault(INFO, name, message) for name in unusable]
    for check, needs in (
        (_check_providers, {schema.MODELS}),
        (_check_keys, {schema.MODELS, schema.AUTH}),
        (_check_settings, set(schema.TYPES)),
    ):
        if needs.isdisjoint(unusable):
            checkup.of_files += check(plan)
    if probe_timeout is not None and not unusable:
        checkup.of_providers, checkup.probes = _probe_providers(plan, probe_timeout)
    return checkup


def _usable(plan: ConfigEdit, name: str) -> bool:
    try:
        plan.value(name)
    except (Refusal, OSError):
        return False
    return True


def _check_file(plan: ConfigEdit, name: str) -> Iterator[ConfigFault]:
    try:
        document = plan.document(name)
    except Refusal as refusal:
        yield ConfigFault(ERROR, name, str(refusal))
    except OSError as error:
        yield ConfigFault(ERROR, name, f"{error.filename} can't be read: {error.strerror}.")
    else:
        if document.text is not None:
            yield from _shape(document, document.text or "{}")
            yield from _permissions(plan, document)


def _shape(document: ConfigFile, text: str) -> Iterator[ConfigFault]:
    nodes = dict(json_edit.walk(json_edit.parse_positions(text)))

    def place(at: validation.Location) -> str:
        line = text.count("\n", 0, (nodes.get(at) or nodes[at[:-1]]).start) + 1
        return f"Line {line}: {validation.dotted(at)}"

    effect = ", so pi hides every custom provider" if document.name == MODELS else ""
    for at, problem in document.faults(document.value):
        fix, remedy = _repair(document, at, problem)
        yield ConfigFault(ERROR, document.name, f"{place(at)} {problem}{effect}. {remedy}", fix)
    for at, node in nodes.items():
        for key, count in Counter(item.key for item in node.items).items():
            if count > 1:
                message = (
                    f"{place((*at, key))} is written {count} times, and pi reads only the last."
                )
                yield ConfigFault(WARNING, document.name, message)


def _repair(
    document: ConfigFile, at: validation.Location, problem: str
) -> tuple[Callable[[], object] | None, str]:
    parent: Any = reduce(getitem, at[:-1], document.value)  # type: ignore[arg-type]
    missing = problem == validation.MISSING
    match at:
        case ("providers",) if missing:
            return partial(parent.update, providers={}), "Add it."
        case (*_, "cacheRead" | "cacheWrite" as price) if parent.get(price) is None:
            if validation.fits(parent.get("input"), Number):
                return partial(parent.update, {price: parent["input"]}), "Give it the input price."
        case ("providers", provider, "models", int(), "id") if not parent.get("id"):
            siblings = document.value["providers"][provider]["models"]
            return partial(siblings.remove, parent), "Give the model an id, or remove it."
        case (*_, str(key)) if not missing and parent[key] in ("", None):
            if key != "providers" and "cost" not in at[:-1]:
                return partial(parent.pop, key), "Remove it."
        case (*_, "contextWindow" | "maxTokens" as key) if str(parent[key]).isdecimal():
            if size := int(parent[key]):
                return partial(parent.update, {key: size}), "Write it without quotes."
    return None, "Correct it in the file."


def _permissions(plan: ConfigEdit, document: ConfigFile) -> Iterator[ConfigFault]:
    mode = document.mode or 0
    if mode & 0o077 and documents.must_be_private(document.name, document.text):
        message = f"It holds keys, and its permissions ({mode:04o}) let others in. Make it 0600."
        yield ConfigFault(WARNING, document.name, message, partial(plan.tighten, document.name))
    elif mode & 0o002:
        message = f"Any user may change it (permissions {mode:04o}). Run `chmod o-w` on it."
        yield ConfigFault(WARNING, document.name, message)


_SUBSTANCE = ("models", "baseUrl", "headers", "compat", "modelOverrides", "apiKey", "oauth")


def _check_providers(plan: ConfigEdit) -> Iterator[ConfigFault]:
    for name, entry in plan.providers.items():
        yield from _completeness(plan, name, entry)
        yield from _models(name, entry.get("models", []))
        known = builtin.PROVIDERS.get(name, builtin.Builtin())
        api, own = entry.get("api") or known.api, entry.get("baseUrl") or known.base_url
        yield from _endpoint(name, entry, api, own)
        for model in entry.get("models", []):
            label, other_api = f"{name}/{model.get('id')}", model.get("api") or api
            yield from _endpoint(label, model, other_api, own)
            if own and other_api != api and "baseUrl" not in model:
                yield from _ending(label, model, own, other_api)


def _completeness(plan: ConfigEdit, name: str, entry: dict[str, Any]) -> Iterator[ConfigFault]:
    if not any(map(entry.get, _SUBSTANCE)) and "authHeader" not in entry:
        message = f"{name} has no address and no models, which pi rejects. Remove it."
        yield ConfigFault(ERROR, MODELS, message, partial(plan.providers.pop, name))
    elif name not in builtin.PROVIDERS:
        models = entry.get("models", [])
        for key, option in (("baseUrl", "--url"), ("api", "--api")):
            if not entry.get(key) and models and not all(model.get(key) for model in models):
                way_out = f"Run `bulkhead pi provider set {name} {option} …`."
                yield ConfigFault(ERROR, MODELS, f"{name} has no {key}, so pi drops it. {way_out}")
        if not models and not entry.get("modelOverrides"):
            way_out = f"Run `bulkhead pi model discover {name}`."
            yield ConfigFault(WARNING, MODELS, f"{name} has no models. {way_out}")


def _models(name: str, models: list[dict[str, Any]]) -> Iterator[ConfigFault]:
    for model_id, count in Counter(model.get("id") for model in models).items():
        if model_id and count > 1:
            message = f"{name}/{model_id} is listed {count} times, and pi uses only the last."
            yield ConfigFault(WARNING, MODELS, message)
    for model in models:
        if model.get("id", "").endswith(":cloud") and "_launch" not in model:
            message = f"{name}/{model['id']} is an Ollama cloud model with no _launch mark. Add it."
            yield ConfigFault(WARNING, MODELS, message, partial(model.update, _launch=True))


def _endpoint(label: str, entry: dict[str, Any], api: str, own: str) -> Iterator[ConfigFault]:
    if entry.get("api") and api not in builtin.APIS:
        message = f"{label} has the api {api}, which pi knows only if an extension adds it."
        yield ConfigFault(
            WARNING, MODELS, f"{message} The usual ones are {', '.join(builtin.STYLES)}."
        )
    if not (url := entry.get("baseUrl")):
        return
    if (origin := addresses.origin(url)) is None:
        message = f"The baseUrl of {label} is not a web address. Start it with https:// or http://."
        yield ConfigFault(ERROR, MODELS, message)
        return
    yield from _ending(label, entry, url, api)
    if addresses.is_exposed(url):
        message = f"{label} is called over http://, so the network can read keys and prompts."
        yield ConfigFault(WARNING, MODELS, message)
    if addresses.origin(own) not in (None, origin):
        message = f"{label} has another origin than its provider, and pi sends the key to {origin}."
        yield ConfigFault(WARNING, MODELS, message)


def _ending(label: str, entry: dict[str, Any], url: str, api: str) -> Iterator[ConfigFault]:
    if (right := addresses.corrected(url, api)) != url:
        message = (
            f"The baseUrl of {label} ends in {url.removeprefix(right)}, which pi adds by itself. "
            f"Make it {mask_url(right)}."
        )
        yield ConfigFault(ERROR, MODELS, message, partial(entry.update, baseUrl=right))


_VARIABLE_NAME = re.compile(r"[A-Z][A-Z0-9]{0,15}(_[A-Z0-9]{1,16})+")


def _check_keys(plan: ConfigEdit) -> Iterator[ConfigFault]:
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
) -> Iterator[ConfigFault]:
    value = holder.get(key, "")
    missing = credentials.unset(value, env)
    if credentials.is_command(value):
        message = f"{label} is a !command, which pi runs in a shell. The harness never runs it."
        yield ConfigFault(WARNING, file, message)
    elif missing and (credentials.is_reference(value) or not secret):
        yield ConfigFault(ERROR, file, f"{label} needs ${missing[0]}, which is not set. Export it.")
    elif missing:
        # What follows the $ may be the rest of a key, so it is not shown.
        message = f"{label} holds a $ that pi reads as a variable, which is not set."
        yield ConfigFault(ERROR, file, f"{message} Export it, or write $$ for a dollar sign.")
    elif secret and _looks_like_variable(value):
        message = f"{label} is the bare name {value}, which pi sends as it is. Write ${value}."
        level = ERROR if value in os.environ else WARNING
        yield ConfigFault(level, file, message, partial(holder.update, {key: f"${value}"}))
    elif secret and value != value.strip():
        message = f"{label} starts or ends with white space. Remove that."
        yield ConfigFault(WARNING, file, message, partial(holder.update, {key: value.strip()}))


def _looks_like_variable(value: str) -> bool:
    if not _VARIABLE_NAME.fullmatch(value):
        return False
    return value in os.environ or value.endswith(("_KEY", "_TOKEN", "_SECRET"))


def _placement(plan: ConfigEdit, name: str, entry: dict[str, Any]) -> Iterator[ConfigFault]:
    custom, stored = name not in builtin.PROVIDERS, plan.auth.get(name)
    if stored is not None and entry.get("apiKey"):
        message = f"{name} has a key here and an entry in auth.json, which wins."
        yield ConfigFault(WARNING, MODELS, f"{message} Remove the one that you don't mean.")
    elif custom and stored and stored.keys() == {"type", "key"}:
        message = f"{name} is a custom provider, so its key belongs in models.json. Move it."
        move = None if credentials.is_command(stored["key"]) else partial(_move, plan, name)
        yield ConfigFault(WARNING, AUTH, message, move)
    elif custom and entry.get("models") and keys.effective(plan, name) is None:
        yield ConfigFault(WARNING, MODELS, defaults.lacks_key(plan, name) or "")


def _move(plan: ConfigEdit, name: str) -> None:
    plan.providers[name]["apiKey"] = plan.auth.pop(name)["key"]


def _check_settings(plan: ConfigEdit) -> Iterator[ConfigFault]:
    yield from _default(plan)
    for source in packages.listing(plan):
        if (path := packages.local_path(source)) and not path.exists():
            message = f"The package {source} is not there. Restore it, or remove it from pi."
            yield ConfigFault(WARNING, SETTINGS, message, partial(packages.drop, plan, [source]))
    if unreadable := list(_state_files()):
        yield from unreadable
    else:
        yield from _active_profile(plan)
        yield from _interpreter(plan)


def _default(plan: ConfigEdit) -> Iterator[ConfigFault]:
    provider, model = plan.settings.get("defaultProvider"), plan.settings.get("defaultModel")
    way_out = "Choose one with `bulkhead pi default PROVIDER MODEL`."
    if provider and provider not in plan.providers and provider not in builtin.PROVIDERS:
        message = f"The default provider {provider} does not exist, unless an extension adds it."
        # Only pi can see what another package registers.
        sure = provider not in plan.auth and packages.listing(plan) == packages.extensions(plan)
        fix = partial(defaults.clear, plan) if sure else None
        yield ConfigFault(ERROR, SETTINGS, f"{message} {way_out}", fix)
    elif not provider or not model:
        if provider or model:
            message = "defaultProvider and defaultModel only work together."
            yield ConfigFault(WARNING, SETTINGS, f"{message} {way_out}")
    elif doubt := defaults.unlisted(plan, provider, model):
        sure = provider not in builtin.PROVIDERS
        fix = partial(defaults.clear, plan) if sure else None
        message = f"The default model is stale: {doubt} {way_out}"
        yield ConfigFault(ERROR if sure else WARNING, SETTINGS, message, fix)
    elif problem := defaults.lacks_key(plan, provider):
        yield ConfigFault(WARNING, SETTINGS, f"pi can't start with its default model. {problem}")
    elif defaults.is_out_of_scope(plan):
        message = f"enabledModels does not name {provider}/{model}, so pi may start with another."
        yield ConfigFault(
            WARNING, SETTINGS, f"{message} Add it.", partial(defaults.bring_into_scope, plan)
        )


def _state_files() -> Iterator[ConfigFault]:
    for name in state.TYPES:
        try:
            state.read(name)
        except Refusal as refusal:
            yield ConfigFault(ERROR, name, str(refusal))


def _active_profile(plan: ConfigEdit) -> Iterator[ConfigFault]:
    if not (active := fallback.status()["profile"]):
        return
    try:
        profile = profiles.find(active)
    except Refusal as refusal:
        yield ConfigFault(WARNING, "fallback.json", f"Fallback is off. {refusal}")
        return
    for doubt in profiles.doubts(plan, profile):
        yield ConfigFault(WARNING, "profiles.json", doubt)
    if not packages.extensions(plan):
        yield ConfigFault(
            INFO, SETTINGS, "Fallback needs the extension. Run `bulkhead pi install`."
        )


def _interpreter(plan: ConfigEdit) -> Iterator[ConfigFault]:
    python = state.read("extension.json").get("python", "bulkhead")
    if packages.extensions(plan) and not shutil.which(python):
        message = f"The extension can't start {python}. Run `bulkhead pi install`."
        yield ConfigFault(WARNING, "extension.json", message)


def _probe_providers(
    plan: ConfigEdit, timeout: float
) -> tuple[list[ConfigFault], "list[ProviderProbe]"]:
    from apps.harness.network.probe import probe  # httpx is slow to import.

    findings, targets = [], []
    for name in _configured(plan):
        for model in endpoints.representatives(plan, name):
            try:
                targets.append(endpoints.resolve(plan, name, model))
            except Refusal as reason:
                findings.append(
                    ConfigFault(INFO, _file(plan, name), f"{name} was not probed: {reason}.")
                )
    with ThreadPoolExecutor(8) as pool:
        probes = list(pool.map(partial(probe, timeout=timeout), targets))
    health.append(probes)
    for endpoint, result in zip(targets, probes, strict=True):
        findings += _judge(plan, endpoint, result)
    return findings, probes


def _configured(plan: ConfigEdit) -> list[str]:
    """A key that merely lies in the environment is no request to call its provider."""
    named = [*plan.auth, plan.settings.get("defaultProvider", "")]
    return list(dict.fromkeys([*plan.providers, *(n for n in named if n in builtin.PROVIDERS)]))


def _judge(
    plan: ConfigEdit, endpoint: ProviderEndpoint, result: "ProviderProbe"
) -> Iterator[ConfigFault]:
    name = endpoint.provider
    if not result.ok:
        way_out = "Check its address, its key and that it is running."
        yield ConfigFault(ERROR, _file(plan, name), f"{name} failed: {result.error}. {way_out}")
    elif result.developer_role is False:
        lost = endpoint.gets_developer_role
        effect = "pi's instructions are lost" if lost else "a reasoning model could lose its prompt"
        message = (
            f"{name} drops the developer role, so {effect}. "
            "Set compat.supportsDeveloperRole to false."
        )
        fix = partial(providers.set_developer_role, plan, name, False)
        yield ConfigFault(ERROR if lost else WARNING, MODELS, message, fix)


def _file(plan: ConfigEdit, name: str) -> str:
    return MODELS if name in plan.providers else AUTH
