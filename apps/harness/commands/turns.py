"""What shapes a turn: `pi profile`, `fallback`, `pack`, `autopilot`, `persona` and `memory`."""

from enum import StrEnum
from pathlib import Path
from typing import Annotated

from typer import Argument, Option, Typer

from apps.core import terminal
from apps.core.terminal import printable, warn
from apps.harness import home
from apps.harness.commands.base import (
    Invocation,
    command,
    print_rows,
    remind_of_extension,
    subgroup,
)
from apps.harness.files.edits import ConfigEdit
from apps.harness.setup import pack_links, profiles
from apps.harness.turns import autopilot, fallback, packs, persona
from apps.harness.turns.memory import Memory

app = Typer()
profile_app = subgroup(app, "profile", "Named chains of models.")
fallback_app = subgroup(app, "fallback", "Moving along the active profile when a model fails.")

Name = Annotated[str, Argument(help="The profile's name.")]


@command(profile_app, "set", "profile set daily acme/large:high ollama/qwen3:32b")
def save(
    run: Invocation,
    name: Name,
    steps: Annotated[list[str], Argument(metavar="PROVIDER/MODEL[:LEVEL]...")],
    description: Annotated[str | None, Option(help="What it is for.")] = None,
) -> None:
    """Create or replace a profile."""
    plan = ConfigEdit()
    profile = profiles.save(name, steps, description)
    for doubt in profiles.doubts(plan, profile):
        warn(doubt)
    run.show(profile, f"Saved {name}. `bulkhead pi profile use {name}` makes it pi's default.")


@command(profile_app, "use", "profile use daily", writes=True)
def use(run: Invocation, name: Name) -> None:
    """Make a profile's first usable step pi's default, and fall back along the rest."""
    plan = ConfigEdit()
    step = profiles.use(plan, name)
    run.commit(plan, step=step)
    remind_of_extension()


@command(profile_app, "list", "profile list")
def list_profiles(run: Invocation) -> None:
    """List the profiles."""
    found, active = profiles.listing(), fallback.status()["profile"]
    rows = [
        {
            "name": profile["name"],
            "active": profile["name"] == active,
            "chain": " → ".join(map(profiles.written, profile["chain"])),
            "description": profile.get("description"),
        }
        for profile in found
    ]
    run.show(
        {"profiles": found, "active": active},
        (lambda: print_rows(rows)) if rows else "No profiles yet.",
    )


@command(profile_app, "remove", "profile remove daily")
def remove(run: Invocation, name: Name) -> None:
    """Remove a profile. pi's default stays as it is."""
    profiles.remove(name)
    run.show({"removed": name}, f"Removed {name}.")


@command(fallback_app, "status", "fallback status")
def fallback_status(run: Invocation) -> None:
    """Show the active profile, the failures in a row and the model that was left."""
    now = fallback.status()
    active, failures, previous = now["profile"], now["failures"], now["previous"]
    lines = [f"The active profile is {active}." if active else "No profile is active."]
    lines += [f"Failures in a row of {model}: {count}" for model, count in failures.items()]
    if previous:
        lines.append(f"pi left {fallback.label(previous)}. `bulkhead pi fallback back` returns.")
    run.show(now, "\n".join(lines))


@command(fallback_app, "back", "fallback back", writes=True)
def back(run: Invocation) -> None:
    """Return to the model that fallback left. A running pi follows at its next prompt."""
    plan = ConfigEdit()
    step = profiles.go_back(plan)
    run.commit(plan, step=step)


@command(fallback_app, "off", "fallback off")
def off(run: Invocation) -> None:
    """Stop falling back. pi's default stays as it is."""
    fallback.turn_off()
    run.show({"profile": None}, "No profile is active.")


pack_app = subgroup(app, "pack", "Packs of skills, prompts and context.")
autopilot_app = subgroup(app, "autopilot", "Giving each turn the context of the pack that fits.")

Id = Annotated[str, Argument(metavar="ID", help="From `pack list`.")]
Project = Annotated[bool, Option("--project", help="For the project in this folder only.")]


class Routing(StrEnum):
    CONTEXT = autopilot.CONTEXT
    WITH_THINKING = autopilot.WITH_THINKING


@command(pack_app, "list", "pack list")
def listing(run: Invocation) -> None:
    """List the packs that can be used from this folder."""
    found, enabled = _discover(), pack_links.enabled()
    rows = [
        {"id": pack.id, "enabled": enabled.get(pack.id, []), "description": pack.description}
        for pack in found
    ]
    folders = {pack.id: {"folder": pack.folder} for pack in found}
    run.show({"packs": [row | folders[str(row["id"])] for row in rows]}, lambda: print_rows(rows))


@command(pack_app, "enable", "pack enable bulkhead --project")
def enable(run: Invocation, pack_id: Id, project: Project = False) -> None:
    """Link a pack's skills and prompts into pi."""
    root = home.project_folders(Path.cwd())[-1] if project else None
    outcome = pack_links.enable(packs.find(pack_id, Path.cwd()), root)
    _report(
        run, outcome, f"Enabled {pack_id} for {root or 'the agent'}. Links: {len(outcome.linked)}."
    )
    if project:
        warn("pi loads a project's skills and prompts once you trust the project: /trust in pi.")


@command(pack_app, "disable", "pack disable bulkhead")
def disable(
    run: Invocation,
    pack_id: Id,
    project: Project = False,
    everywhere: Annotated[bool, Option("--everywhere", help="In other projects too.")] = False,
) -> None:
    """Remove the links that enabling made."""
    outcome = pack_links.disable(
        pack_id, Path.cwd(), "all" if everywhere else "project" if project else None
    )
    _report(run, outcome, f"Disabled {pack_id}. Links removed: {len(outcome.removed)}.")


@command(autopilot_app, "on", "autopilot on --routing context+thinking")
def turn_on(
    run: Invocation, routing: Annotated[Routing | None, Option(help="What a pack sets.")] = None
) -> None:
    """Turn autopilot on."""
    autopilot.switch(True, routing)
    status(run)
    remind_of_extension()


@command(autopilot_app, "off", "autopilot off")
def turn_off(run: Invocation) -> None:
    """Turn autopilot off."""
    autopilot.switch(False)
    status(run)


@command(autopilot_app, "status", "autopilot status")
def status(run: Invocation) -> None:
    """Show whether autopilot is on."""
    now = autopilot.status()
    run.show(
        now,
        f"Autopilot is on, and sets {now['routing']}." if now["enabled"] else "Autopilot is off.",
    )


@command(autopilot_app, "explain", "autopilot explain 'why does this test crash?'")
def explain(run: Invocation, text: Annotated[list[str], Argument(help="A prompt.")]) -> None:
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


def _discover() -> list[packs.Pack]:
    found, problems = packs.discover(Path.cwd())
    for problem in problems:
        warn(problem)
    return list(found.values())


def _report(run: Invocation, outcome: pack_links.PackLinks, message: str) -> None:
    for path in outcome.kept:
        warn(f"{path} is not a link that the harness made to this pack, so it was left alone.")
    run.show(outcome, message)


memory_app = subgroup(app, "memory", "Notes that this project's conversations start with.")

Voice = StrEnum("Voice", list(persona.VOICES))  # type: ignore[misc]


@command(app, "persona", "persona alfred")
def voice(run: Invocation, name: Annotated[Voice | None, Argument()] = None) -> None:
    """Show or switch the voice that pi answers in."""
    if name:
        persona.choose(name.value)
    run.show({"persona": persona.current()}, f"The persona is {persona.current()}.")
    if persona.current() != "none":
        remind_of_extension()


@command(memory_app, "on", "memory on")
def memory_on(run: Invocation) -> None:
    """Allow memory in this project."""
    Memory(Path.cwd()).allow(True)
    show(run)
    remind_of_extension()


@command(memory_app, "off", "memory off")
def memory_off(run: Invocation) -> None:
    """Stop giving and taking notes. Those that exist stay on disk."""
    Memory(Path.cwd()).allow(False)
    show(run)


@command(memory_app, "show", "memory show")
def show(run: Invocation) -> None:
    """Show whether memory is on, and its notes."""
    memory = Memory(Path.cwd())
    allowed, notes = memory.is_allowed(), memory.read()
    message = f"Memory is {'on' if allowed else 'off'} for {memory.project}.\n{notes}".strip()
    run.show({"allowed": allowed, "file": memory.path, "notes": notes}, message)


@command(memory_app, "add", "memory add 'Amounts are in euros.'")
def add(run: Invocation, note: Annotated[list[str], Argument()]) -> None:
    """Add a note, as "remember this: …" does in pi."""
    Memory(Path.cwd()).add(" ".join(note))
    show(run)


@command(memory_app, "clear", "memory clear", asks=True)
def clear(run: Invocation) -> None:
    """Delete this project's notes for good."""
    memory = Memory(Path.cwd())
    terminal.confirm(f"Delete {memory.path}?", yes=run.yes)
    memory.clear()
    show(run)
