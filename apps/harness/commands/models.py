"""`pi model`."""

from typing import Annotated, Any

from typer import Argument, Option, Typer

from apps.harness.commands.base import Model, Provider, Run, command, subgroup
from apps.harness.files.plan import Plan
from apps.harness.files.schema import PRICES
from apps.harness.setup import models

app = Typer()
model_app = subgroup(app, "model", "Add, change, remove, list and discover models.")

Price = Annotated[float | None, Option(min=0, help="Dollars per million tokens.")]
Tokens = Annotated[int | None, Option(min=1, max=10**10, help="In tokens.")]


@command(model_app, "set", "model set acme large --input-price 3 --output-price 15", writes=True)
@command(model_app, "add", "model add ollama qwen3:32b --context-window 40960", writes=True)
def describe(
    run: Run,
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
    plan = Plan()
    edit = models.add if run.name == "model add" else models.change
    edit(plan, provider, model, _given(fields))
    run.commit(plan)


@command(model_app, "remove", "model remove ollama qwen3:32b", writes=True)
def remove(run: Run, provider: Provider, model: Model) -> None:
    """Remove a model, or the changes to a built-in one."""
    plan = Plan()
    models.remove(plan, provider, model)
    run.commit(plan)


@command(model_app, "list", "model list ollama")
def listing(run: Run, provider: Annotated[str | None, Argument()] = None) -> None:
    """List the models in models.json."""
    run.table(
        "models", models.listing(Plan(), provider), "No models yet. Run `bulkhead pi model add`."
    )


@command(model_app, "discover", "model discover ollama --match 'qwen*'", writes=True)
def discover(
    run: Run,
    provider: Provider,
    match: Annotated[list[str] | None, Option(help="Add only ids like this.")] = None,
) -> None:
    """Ask a provider for its models, and add the new ones."""
    from apps.harness.network import discovery  # httpx is slow to import.

    plan = Plan()
    added = discovery.add_offered(plan, provider, match or ["*"])
    run.commit(plan, models=added)


def _given(fields: dict[str, Any]) -> dict[str, Any]:
    return {key: value for key, value in fields.items() if value is not None}
