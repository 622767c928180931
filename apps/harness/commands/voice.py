"""`pi persona` and `pi memory`."""

from enum import StrEnum
from pathlib import Path
from typing import Annotated

from typer import Argument, Typer

from apps.core import terminal
from apps.harness.commands.base import Run, command, remind_of_extension, subgroup
from apps.harness.turns import persona
from apps.harness.turns.memory import Memory

app = Typer()
memory_app = subgroup(app, "memory", "Notes that this project's conversations start with.")

Voice = StrEnum("Voice", list(persona.VOICES))  # type: ignore[misc]


@command(app, "persona", "persona alfred")
def voice(run: Run, name: Annotated[Voice | None, Argument()] = None) -> None:
    """Show or switch the voice that pi answers in."""
    if name:
        persona.choose(name.value)
    run.show({"persona": persona.current()}, f"The persona is {persona.current()}.")
    if persona.current() != "none":
        remind_of_extension()


@command(memory_app, "on", "memory on")
def turn_on(run: Run) -> None:
    """Allow memory in this project."""
    Memory(Path.cwd()).allow(True)
    show(run)
    remind_of_extension()


@command(memory_app, "off", "memory off")
def turn_off(run: Run) -> None:
    """Stop giving and taking notes. Those that exist stay on disk."""
    Memory(Path.cwd()).allow(False)
    show(run)


@command(memory_app, "show", "memory show")
def show(run: Run) -> None:
    """Show whether memory is on, and its notes."""
    memory = Memory(Path.cwd())
    allowed, notes = memory.is_allowed(), memory.read()
    message = f"Memory is {'on' if allowed else 'off'} for {memory.project}.\n{notes}".strip()
    run.show({"allowed": allowed, "file": memory.path, "notes": notes}, message)


@command(memory_app, "add", "memory add 'Amounts are in euros.'")
def add(run: Run, note: Annotated[list[str], Argument()]) -> None:
    """Add a note, as "remember this: …" does in pi."""
    Memory(Path.cwd()).add(" ".join(note))
    show(run)


@command(memory_app, "clear", "memory clear", asks=True)
def clear(run: Run) -> None:
    """Delete this project's notes for good."""
    memory = Memory(Path.cwd())
    terminal.confirm(f"Delete {memory.path}?", yes=run.yes)
    memory.clear()
    show(run)
