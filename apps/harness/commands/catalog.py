"""`pi catalog` and `pi update`."""

from typing import Annotated

from typer import Argument, Option, Typer

from apps.core.terminal import warn
from apps.harness.commands.base import Invocation, command, subgroup
from apps.harness.files.edits import ConfigEdit
from apps.harness.network import catalog, fetch, updates

app = Typer()
catalog_app = subgroup(app, "catalog", "Prices and context sizes from models.dev.")
update_app = subgroup(app, "update", "Whether a newer Bulkhead exists.")

Url = Annotated[str | None, Option(help="Fetch it from here, now and from now on.")]
Refresh = Annotated[bool, Option("--refresh", help="Fetch even if the copy is under a day old.")]


@command(catalog_app, "search", "catalog search sonnet")
def search(
    run: Invocation,
    text: Annotated[str, Argument()] = "",
    url: Url = None,
    refresh: Refresh = False,
) -> None:
    """Look a model up in the catalog."""
    rows = catalog.search(_load(url, refresh).document, text)
    run.table("models", rows, f"The catalog has no model like {text}.")


@command(catalog_app, "fill", "catalog fill acme --from openai", writes=True)
def fill(
    run: Invocation,
    provider: Annotated[str | None, Argument(help="Only this provider's models.")] = None,
    source: Annotated[str | None, Option("--from", help="The catalog's provider to use.")] = None,
    url: Url = None,
    refresh: Refresh = False,
) -> None:
    """Give the models in models.json the prices and sizes that they lack."""
    cached, plan = _load(url, refresh), ConfigEdit()
    catalog.fill(plan, cached.document, provider, source)
    run.commit(plan, source=cached.source)


@command(update_app, "check", "update check --url https://example.com/bulkhead.json")
def check(run: Invocation, url: Url = None, refresh: Refresh = False) -> None:
    """Compare this Bulkhead with a version manifest. It installs nothing."""
    result = updates.check(url, refresh=refresh)
    if result["warning"]:
        warn(result["warning"])
    newer = f"Bulkhead {result['latest']} is out, and this is {result['installed']}."
    message = f"{newer} {result['notes'] or ''}".strip()
    run.show(
        result,
        message if result["update_available"] else f"Bulkhead {result['installed']} is current.",
    )


def _load(url: str | None, refresh: bool) -> fetch.Cached:
    cached = catalog.load(url, refresh=refresh)
    if cached.warning:
        warn(cached.warning)
    return cached
