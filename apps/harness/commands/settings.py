"""`pi default`, `pi package`, `pi install` and `pi uninstall`."""

from typing import Annotated

from typer import Argument, Option, Typer

from apps.core.errors import Refusal
from apps.harness.commands.base import Run, Thinking, command, subgroup
from apps.harness.files import masking
from apps.harness.files.plan import Plan
from apps.harness.setup import defaults, packages

app = Typer()
package_app = subgroup(app, "package", "Add, remove and list pi's packages.")

Source = Annotated[str, Argument(help="npm:NAME[@VERSION], git:HOST/PATH[@REF] or a folder.")]


@command(app, "default", "default ollama qwen3:32b --thinking low", writes=True)
def default(
    run: Run,
    provider: Annotated[str | None, Argument()] = None,
    model: Annotated[str | None, Argument()] = None,
    thinking: Annotated[Thinking | None, Option(help="The thinking level.")] = None,
    clear: Annotated[bool, Option("--clear", help="Let pi choose.")] = False,
) -> None:
    """Show or set the model that pi starts with."""
    plan = Plan()
    if provider and model and not clear:
        defaults.choose(plan, provider, model)
    elif provider is not None:
        raise Refusal("Give PROVIDER and MODEL as two words, or --clear alone.")
    elif clear:
        defaults.clear(plan)
    elif not thinking:
        current = defaults.current(plan)
        run.show(
            current, " ".join(map(str, filter(None, current.values()))) or "pi has no default."
        )
        return
    if thinking:
        defaults.set_thinking(plan, thinking.value)
    run.commit(plan)


@command(package_app, "add", "package add npm:pi-example@1.2.0", writes=True)
def add_package(run: Run, source: Source) -> None:
    """Add a package, or change its version. pi fetches it when it next starts."""
    plan = Plan()
    packages.add(plan, source)
    if source.startswith("npm:"):
        plan.warnings.append(
            f"A package runs with your rights. To look first: bulkhead pi audit {source}"
        )
    run.commit(plan)


@command(package_app, "remove", "package remove npm:pi-example", writes=True)
def remove_package(run: Run, source: Source) -> None:
    """Remove a package from pi's settings."""
    plan = Plan()
    packages.remove(plan, source)
    run.commit(plan)


@command(package_app, "list", "package list")
def list_packages(run: Run) -> None:
    """List the packages in pi's settings."""
    sources = [masking.mask_url(source) for source in packages.listing(Plan())]
    run.show({"packages": sources}, "\n".join(sources) or "pi has no packages.")


@command(app, "install", "install", writes=True)
def install(run: Run) -> None:
    """Add Bulkhead's extension to pi.

    Fallback, autopilot, memory, the persona and budget notices need it.
    """
    plan = Plan()
    packages.install_extension(plan)
    run.commit(plan)


@command(app, "uninstall", "uninstall", writes=True)
def uninstall(run: Run) -> None:
    """Take the extension out of pi's settings."""
    plan = Plan()
    packages.uninstall_extension(plan)
    run.commit(plan)
