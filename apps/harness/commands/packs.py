"""`pi pack` and `pi autopilot`."""

from enum import StrEnum
from pathlib import Path
from typing import Annotated

from typer import Argument, Option, Typer

from apps.core.terminal import printable, warn
from apps.harness import home
from apps.harness.commands.base import Run, command, print_rows, remind_of_extension, subgroup
from apps.harness.domains import library, links
from apps.harness.turns import autopilot

app = Typer()
pack_app = subgroup(app, "pack", "Packs of skills, prompts and context.")
autopilot_app = subgroup(app, "autopilot", "Giving each turn the context of the pack that fits.")

Id = Annotated[str, Argument(metavar="ID", help="From `pack list`.")]
Project = Annotated[bool, Option("--project", help="For the project in this folder only.")]


class Routing(StrEnum):
    CONTEXT = autopilot.CONTEXT
    WITH_THINKING = autopilot.WITH_THINKING


@command(pack_app, "list", "pack list")
def listing(run: Run) -> None:
    """List the packs that can be used from this folder."""
    packs, enabled = _discover(), links.enabled()
    rows = [
        {"id": pack.id, "enabled": enabled.get(pack.id, []), "description": pack.description}
        for pack in packs
    ]
    folders = {pack.id: {"folder": pack.folder} for pack in packs}
    run.show({"packs": [row | folders[str(row["id"])] for row in rows]}, lambda: print_rows(rows))


@command(pack_app, "enable", "pack enable bulkhead --project")
def enable(run: Run, pack_id: Id, project: Project = False) -> None:
    """Link a pack's skills and prompts into pi."""
    root = home.project_folders(Path.cwd())[-1] if project else None
    outcome = links.enable(library.find(pack_id, Path.cwd()), root)
    _report(
        run, outcome, f"Enabled {pack_id} for {root or 'the agent'}. Links: {len(outcome.linked)}."
    )
    if project:
        warn("pi loads a project's skills and prompts once you trust the project: /trust in pi.")


@command(pack_app, "disable", "pack disable bulkhead")
def disable(
    run: Run,
    pack_id: Id,
    project: Project = False,
    everywhere: Annotated[bool, Option("--everywhere", help="In other projects too.")] = False,
) -> None:
    """Remove the links that enabling made."""
    outcome = links.disable(
        pack_id, Path.cwd(), "all" if everywhere else "project" if project else None
    )
    _report(run, outcome, f"Disabled {pack_id}. Links removed: {len(outcome.removed)}.")


@command(autopilot_app, "on", "autopilot on --routing context+thinking")
def turn_on(
    run: Run, routing: Annotated[Routing | None, Option(help="What a pack sets.")] = None
) -> None:
    """Turn autopilot on."""
    autopilot.switch(True, routing)
    status(run)
    remind_of_extension()


@command(autopilot_app, "off", "autopilot off")
def turn_off(run: Run) -> None:
    """Turn autopilot off."""
    autopilot.switch(False)
    status(run)


@command(autopilot_app, "status", "autopilot status")
def status(run: Run) -> None:
    """Show whether autopilot is on."""
    now = autopilot.status()
    run.show(
        now,
        f"Autopilot is on, and sets {now['routing']}." if now["enabled"] else "Autopilot is off.",
    )


@command(autopilot_app, "explain", "autopilot explain 'why does this test crash?'")
def explain(run: Run, text: Annotated[list[str], Argument(help="A prompt.")]) -> None:
    """Show which pack a prompt would get in this folder, and why."""
    ranked = autopilot.rank(" ".join(text), Path.cwd(), _discover())
    chosen, enabled = autopilot.best(ranked), autopilot.status()["enabled"]
    rows = [
        {"pack": c.pack.id, "triggers": c.triggers, "hints": c.hints, "last_choice": c.was_last}
        for c in ranked
    ]

    def draw() -> None:
        verdict = f"{chosen.pack.id}, by {chosen.reason}." if chosen else "No pack fits."
        print(printable(verdict + ("" if enabled else " Autopilot is off.")), end="\n\n")
        print_rows(rows)

    choice = {"pack": chosen and chosen.pack.id, "reason": chosen and chosen.reason}
    run.show(choice | {"enabled": enabled, "candidates": rows}, draw)


def _discover() -> list[library.Pack]:
    packs, problems = library.discover(Path.cwd())
    for problem in problems:
        warn(problem)
    return list(packs.values())


def _report(run: Run, outcome: links.Outcome, message: str) -> None:
    for path in outcome.kept:
        warn(f"{path} is not a link that the harness made to this pack, so it was left alone.")
    run.show(outcome, message)
