"""`pi default`, `pi package`, `pi install`, `pi uninstall` and `pi backup`."""

from typing import Annotated

from typer import Argument, Option, Typer

from apps.core import terminal
from apps.core.errors import Refusal
from apps.harness import home
from apps.harness.commands.base import (
    Invocation,
    Thinking,
    command,
    print_diff,
    print_rows,
    subgroup,
)
from apps.harness.files import backups, credentials
from apps.harness.files.edits import ConfigEdit
from apps.harness.setup import defaults, packages

app = Typer()
package_app = subgroup(app, "package", "Add, remove and list pi's packages.")

Source = Annotated[str, Argument(help="npm:NAME[@VERSION], git:HOST/PATH[@REF] or a folder.")]


@command(app, "default", "default ollama qwen3:32b --thinking low", writes=True)
def default(
    run: Invocation,
    provider: Annotated[str | None, Argument()] = None,
    model: Annotated[str | None, Argument()] = None,
    thinking: Annotated[Thinking | None, Option(help="The thinking level.")] = None,
    clear: Annotated[bool, Option("--clear", help="Let pi choose.")] = False,
) -> None:
    """Show or set the model that pi starts with."""
    plan = ConfigEdit()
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
def add_package(run: Invocation, source: Source) -> None:
    """Add a package, or change its version. pi fetches it when it next starts."""
    plan = ConfigEdit()
    packages.add(plan, source)
    if source.startswith("npm:"):
        plan.warnings.append(
            f"A package runs with your rights. To look first: bulkhead pi audit {source}"
        )
    run.commit(plan)


@command(package_app, "remove", "package remove npm:pi-example", writes=True)
def remove_package(run: Invocation, source: Source) -> None:
    """Remove a package from pi's settings."""
    plan = ConfigEdit()
    packages.remove(plan, source)
    run.commit(plan)


@command(package_app, "list", "package list")
def list_packages(run: Invocation) -> None:
    """List the packages in pi's settings."""
    sources = [credentials.mask_url(source) for source in packages.listing(ConfigEdit())]
    run.show({"packages": sources}, "\n".join(sources) or "pi has no packages.")


@command(app, "install", "install", writes=True)
def install(run: Invocation) -> None:
    """Add Bulkhead's extension to pi.

    Fallback, autopilot, memory, the persona and budget notices need it.
    """
    plan = ConfigEdit()
    packages.install_extension(plan)
    run.commit(plan)


@command(app, "uninstall", "uninstall", writes=True)
def uninstall(run: Invocation) -> None:
    """Take the extension out of pi's settings."""
    plan = ConfigEdit()
    packages.uninstall_extension(plan)
    run.commit(plan)


backup_app = subgroup(app, "backup", "The copies made before each change.")

Id = Annotated[str, Argument(metavar="ID", help="From `backup list`, or `latest`.")]


@command(backup_app, "list", "backup list")
def listing(run: Invocation) -> None:
    """List the backups, newest first."""
    found = backups.listing()
    rows = [
        {"id": b.id, "before": b.reason, "files": b.files + b.absent, "pinned": b.pinned}
        for b in found
    ]
    run.show(
        {"backups": found}, (lambda: print_rows(rows)) if rows else "There are no backups yet."
    )


@command(backup_app, "diff", "backup diff latest")
def diff(run: Invocation, backup_id: Id) -> None:
    """Show what restoring a backup would change."""
    text = "".join(change.diff() for change in backups.restoring(backups.find(backup_id)))
    run.show(
        {"diff": text}, (lambda: print_diff(text)) if text else "The files are as in the backup."
    )


@command(backup_app, "restore", "backup restore latest", writes=True)
def restore(run: Invocation, backup_id: Id) -> None:
    """Bring back a backup's files. What they replace is backed up too."""
    run.conclude(run.write(backups.restoring(backups.find(backup_id))))


@command(backup_app, "pin", "backup pin latest")
def pin(run: Invocation, backup_id: Id) -> None:
    """Keep a backup until it is unpinned."""
    backups.pin(backup := backups.find(backup_id), True)
    run.show({"id": backup.id, "pinned": True}, f"Pinned {backup.id}.")


@command(backup_app, "unpin", "backup unpin latest")
def unpin(run: Invocation, backup_id: Id) -> None:
    """Let a backup expire like the others."""
    backups.pin(backup := backups.find(backup_id), False)
    run.show({"id": backup.id, "pinned": False}, f"Unpinned {backup.id}.")


@command(backup_app, "delete", "backup delete latest", asks=True)
def delete(run: Invocation, backup_id: Id) -> None:
    """Delete a backup for good."""
    backup = backups.find(backup_id)
    terminal.confirm(f"Delete the {'pinned ' * backup.pinned}backup {backup.id}?", yes=run.yes)
    with home.exclusively():
        backups.delete(backup.id)
    run.show({"deleted": backup.id}, f"Deleted {backup.id}.")
