"""`pi provider`, `pi key` and `pi model`."""

from typing import Annotated, Any

from typer import Argument, Option, Typer

from apps.core.errors import Refusal
from apps.harness.commands.base import Invocation, Model, Provider, command, read_secret, subgroup
from apps.harness.files import credentials
from apps.harness.files.edits import ConfigEdit
from apps.harness.files.schema import PRICES
from apps.harness.setup import builtin, keys, models, providers

app = Typer()
provider_app = subgroup(app, "provider", "Add, change, remove and list providers.")
key_app = subgroup(app, "key", "Store, remove and list keys.")

Api = Annotated[str | None, Option(help=f"One of {', '.join(builtin.STYLES)}.")]
Headers = Annotated[list[str] | None, Option("--header", help="'Name: value'. May be repeated.")]
KeyStdin = Annotated[bool, Option("--key-stdin", help="Read the key from a prompt or a pipe.")]
KeyEnv = Annotated[str | None, Option(metavar="VARIABLE", help="Take the key from this variable.")]
Keyless = Annotated[bool, Option("--keyless", help="The server wants no key.")]


def given_key(stdin: bool, variable: str | None, keyless: bool = False) -> str | None:
    """The key that the options ask for, in pi's notation."""
    if stdin + bool(variable) + keyless > 1:
        raise Refusal("Give the key in one way only.")
    if stdin:
        return credentials.for_secret(read_secret("Key"))
    return credentials.for_variable(variable) if variable else keys.PLACEHOLDER if keyless else None


@command(
    provider_app,
    "add",
    "provider add acme --url https://llm.example.com/v1 --key-stdin",
    writes=True,
)
def add(
    run: Invocation,
    name: Provider,
    url: Annotated[str, Option("--url", "--base-url", help="The base URL of its API.")],
    api: Api = None,
    headers: Headers = None,
    key_stdin: KeyStdin = False,
    key_env: KeyEnv = None,
    keyless: Keyless = False,
) -> None:
    """Add a provider. One on this machine needs no key."""
    plan = ConfigEdit()
    providers.add(plan, name, url, api)
    providers.set_typed_headers(plan, name, headers or ())
    if key := given_key(key_stdin, key_env, keyless):
        keys.store(plan, name, key)
    else:
        providers.go_without_key(plan, name)
    run.commit(plan)


@command(provider_app, "set", "provider set acme --header 'X-Team: data'", writes=True)
def change(
    run: Invocation,
    name: Provider,
    url: Annotated[str | None, Option("--url", "--base-url", help="A new base URL.")] = None,
    api: Api = None,
    headers: Headers = None,
    remove_header: Annotated[list[str] | None, Option(help="The name of a header.")] = None,
    developer_role: Annotated[bool | None, Option(help="Whether it takes that role.")] = None,
) -> None:
    """Change a provider."""
    plan = ConfigEdit()
    keys.require_provider(plan, name)
    providers.change(plan, name, url=url, api=api)
    providers.set_typed_headers(plan, name, headers or ())
    for header in remove_header or ():
        providers.set_header(plan, name, header, None)
    if developer_role is not None:
        providers.set_developer_role(plan, name, developer_role)
    run.commit(plan)


@command(provider_app, "remove", "provider remove acme", writes=True)
def remove(run: Invocation, name: Provider) -> None:
    """Remove a provider, with its models and key."""
    plan = ConfigEdit()
    providers.remove(plan, name)
    run.commit(plan)


@command(provider_app, "list", "provider list")
def listing(run: Invocation) -> None:
    """List the providers that are set up."""
    run.table(
        "providers", providers.listing(ConfigEdit()), "No providers yet. Run `bulkhead pi onboard`."
    )


@command(key_app, "set", "key set anthropic --yes < key.txt", writes=True)
def set_key(
    run: Invocation,
    provider: Provider,
    env: KeyEnv = None,
    header: Annotated[str | None, Option(help="Store it as this header instead.")] = None,
    stdin: Annotated[bool, Option("--stdin", hidden=True)] = False,
) -> None:
    """Store a key, read from a hidden prompt or from standard input."""
    plan = ConfigEdit()
    keys.require_provider(plan, provider)
    key = given_key(stdin or not env, env) or ""
    if header:
        providers.set_header(plan, provider, header, key)
    else:
        keys.store(plan, provider, key)
    run.commit(plan)


@command(key_app, "remove", "key remove anthropic", writes=True)
def remove_key(run: Invocation, provider: Provider) -> None:
    """Remove a provider's key or login."""
    plan = ConfigEdit()
    keys.remove(plan, provider)
    run.commit(plan)


@command(key_app, "list", "key list")
def list_keys(run: Invocation) -> None:
    """List where each key comes from, without showing it."""
    run.table(
        "keys", keys.listing(ConfigEdit()), "No keys yet. Run `bulkhead pi key set PROVIDER`."
    )


model_app = subgroup(app, "model", "Add, change, remove, list and discover models.")

Price = Annotated[float | None, Option(min=0, help="Dollars per million tokens.")]
Tokens = Annotated[int | None, Option(min=1, max=10**10, help="In tokens.")]


@command(model_app, "set", "model set acme large --input-price 3 --output-price 15", writes=True)
@command(model_app, "add", "model add ollama qwen3:32b --context-window 40960", writes=True)
def describe(
    run: Invocation,
    provider: Provider,
    model: Model,
    context_window: Tokens = None,
    max_tokens: Tokens = None,
    name: Annotated[str | None, Option(help="The name that pi shows.")] = None,
    reasoning: Annotated[bool | None, Option(help="Whether it thinks.")] = None,
    images: Annotated[bool | None, Option(help="Whether it takes images.")] = None,
    input_price: Price = None,
    output_price: Price = None,
    cache_read_price: Price = None,
    cache_write_price: Price = None,
) -> None:
    """Add a model with `add`, or change one with `set`."""
    prices = (input_price, output_price, cache_read_price, cache_write_price)
    fields = {
        "name": name,
        "contextWindow": context_window,
        "maxTokens": max_tokens,
        "reasoning": reasoning,
        "input": None if images is None else ["text", "image"] if images else ["text"],
        "cost": _given(dict(zip(PRICES, prices, strict=True))) or None,
    }
    plan = ConfigEdit()
    edit = models.add if run.name == "model add" else models.change
    edit(plan, provider, model, _given(fields))
    run.commit(plan)


@command(model_app, "remove", "model remove ollama qwen3:32b", writes=True)
def remove_model(run: Invocation, provider: Provider, model: Model) -> None:
    """Remove a model, or the changes to a built-in one."""
    plan = ConfigEdit()
    models.remove(plan, provider, model)
    run.commit(plan)


@command(model_app, "list", "model list ollama")
def list_models(run: Invocation, provider: Annotated[str | None, Argument()] = None) -> None:
    """List the models in models.json."""
    run.table(
        "models",
        models.listing(ConfigEdit(), provider),
        "No models yet. Run `bulkhead pi model add`.",
    )


@command(model_app, "discover", "model discover ollama --match 'qwen*'", writes=True)
def discover(
    run: Invocation,
    provider: Provider,
    match: Annotated[list[str] | None, Option(help="Add only ids like this.")] = None,
) -> None:
    """Ask a provider for its models, and add the new ones."""
    from apps.harness.network import discovery  # httpx is slow to import.

    plan = ConfigEdit()
    added = discovery.add_offered(plan, provider, match or ["*"])
    run.commit(plan, models=added)


def _given(fields: dict[str, Any]) -> dict[str, Any]:
    return {key: value for key, value in fields.items() if value is not None}
