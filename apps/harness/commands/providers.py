"""`pi provider` and `pi key`."""

from typing import Annotated

from typer import Option, Typer

from apps.core.errors import Refusal
from apps.harness.commands.base import Provider, Run, command, read_secret, subgroup
from apps.harness.files import references
from apps.harness.files.plan import Plan
from apps.harness.setup import builtin, keys, providers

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
        return references.for_secret(read_secret("Key"))
    return references.for_variable(variable) if variable else keys.PLACEHOLDER if keyless else None


@command(
    provider_app,
    "add",
    "provider add acme --url https://llm.example.com/v1 --key-stdin",
    writes=True,
)
def add(
    run: Run,
    name: Provider,
    url: Annotated[str, Option("--url", "--base-url", help="The base URL of its API.")],
    api: Api = None,
    headers: Headers = None,
    key_stdin: KeyStdin = False,
    key_env: KeyEnv = None,
    keyless: Keyless = False,
) -> None:
    """Add a provider. One on this machine needs no key."""
    plan = Plan()
    providers.add(plan, name, url, api)
    providers.set_typed_headers(plan, name, headers or ())
    if key := given_key(key_stdin, key_env, keyless):
        keys.store(plan, name, key)
    else:
        providers.go_without_key(plan, name)
    run.commit(plan)


@command(provider_app, "set", "provider set acme --header 'X-Team: data'", writes=True)
def change(
    run: Run,
    name: Provider,
    url: Annotated[str | None, Option("--url", "--base-url", help="A new base URL.")] = None,
    api: Api = None,
    headers: Headers = None,
    remove_header: Annotated[list[str] | None, Option(help="The name of a header.")] = None,
    developer_role: Annotated[bool | None, Option(help="Whether it takes that role.")] = None,
) -> None:
    """Change a provider."""
    plan = Plan()
    keys.require_provider(plan, name)
    providers.change(plan, name, url=url, api=api)
    providers.set_typed_headers(plan, name, headers or ())
    for header in remove_header or ():
        providers.set_header(plan, name, header, None)
    if developer_role is not None:
        providers.set_developer_role(plan, name, developer_role)
    run.commit(plan)


@command(provider_app, "remove", "provider remove acme", writes=True)
def remove(run: Run, name: Provider) -> None:
    """Remove a provider, with its models and key."""
    plan = Plan()
    providers.remove(plan, name)
    run.commit(plan)


@command(provider_app, "list", "provider list")
def listing(run: Run) -> None:
    """List the providers that are set up."""
    run.table(
        "providers", providers.listing(Plan()), "No providers yet. Run `bulkhead pi onboard`."
    )


@command(key_app, "set", "key set anthropic --yes < key.txt", writes=True)
def set_key(
    run: Run,
    provider: Provider,
    env: KeyEnv = None,
    header: Annotated[str | None, Option(help="Store it as this header instead.")] = None,
    stdin: Annotated[bool, Option("--stdin", hidden=True)] = False,
) -> None:
    """Store a key, read from a hidden prompt or from standard input."""
    plan = Plan()
    keys.require_provider(plan, provider)
    key = given_key(stdin or not env, env) or ""
    if header:
        providers.set_header(plan, provider, header, key)
    else:
        keys.store(plan, provider, key)
    run.commit(plan)


@command(key_app, "remove", "key remove anthropic", writes=True)
def remove_key(run: Run, provider: Provider) -> None:
    """Remove a provider's key or login."""
    plan = Plan()
    keys.remove(plan, provider)
    run.commit(plan)


@command(key_app, "list", "key list")
def list_keys(run: Run) -> None:
    """List where each key comes from, without showing it."""
    run.table("keys", keys.listing(Plan()), "No keys yet. Run `bulkhead pi key set PROVIDER`.")
