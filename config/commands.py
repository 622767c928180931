"""Every command and subcommand, for the help, for shell completion and for the manual."""

from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any

from django.core.management import get_commands, load_command_class
from typer.main import get_command

from apps.harness import cli as pi


@dataclass(frozen=True)
class CommandInfo:
    #: What follows `bulkhead`.
    words: tuple[str, ...]
    #: Typer's description of it.
    command: Any

    @property
    def summary(self) -> str:
        return " ".join(self.command.help.partition("Example:")[0].split("\n\n")[0].split())

    @property
    def example(self) -> str:
        text = f"{self.command.help}\n\n{self.command.epilog}"
        return " ".join(text.partition("Example:")[2].split("\n\n")[0].split())

    @property
    def parameters(self) -> list[Any]:
        return [parameter for parameter in self.command.params if not parameter.hidden]

    @property
    def children(self) -> list["CommandInfo"]:
        below = getattr(self.command, "commands", {}).items()
        return [
            CommandInfo((*self.words, name), command)
            for name, command in below
            if not command.hidden
        ]


def top_level() -> list[CommandInfo]:
    applications = {"pi": pi.application()} | {
        name: load_command_class(app, name).typer_app  # type: ignore[attr-defined]
        for name, app in get_commands().items()
        if app.startswith("apps.")
    }
    return [CommandInfo((name,), get_command(app)) for name, app in sorted(applications.items())]


def walk(entries: list[CommandInfo]) -> Iterator[CommandInfo]:
    for entry in entries:
        yield entry
        yield from walk(entry.children)
