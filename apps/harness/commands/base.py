"""What the commands share: their common options, and the write cycle as the user sees it."""

import inspect
import sys
from collections.abc import Callable, Iterable, Mapping
from dataclasses import dataclass
from enum import StrEnum
from typing import TYPE_CHECKING, Annotated, Any

import typer

from apps.core import terminal
from apps.core.errors import Refusal
from apps.harness.files.validation import THINKING_LEVELS

if TYPE_CHECKING:
    from apps.harness.files.documents import FileChange
    from apps.harness.files.edits import ConfigEdit

MAX_SECRET = 16_384

Command = Callable[..., None]
DryRun = Annotated[bool, typer.Option("--dry-run", help="Show the diff and change nothing.")]
Provider = Annotated[str, typer.Argument(help="The provider's name.")]
Model = Annotated[str, typer.Argument(help="The model's id.")]
Thinking = StrEnum("Thinking", THINKING_LEVELS)  # type: ignore[misc]
# Scripts may pass --yes to any command, whether or not it would ask.
_NeedlessYes = Annotated[bool, typer.Option("--yes", "-y", hidden=True)]


class NotConfirmed(Refusal):
    """The diff was shown, and nobody agreed to it."""


@dataclass(frozen=True)
class Invocation:
    """One invocation of a command."""

    name: str
    as_json: bool
    yes: bool
    dry_run: bool = False

    def show(self, document: Any, for_people: str | Callable[[], None]) -> None:
        terminal.show(document, self.as_json, for_people)

    def table(self, key: str, rows: list[dict[str, Any]], if_empty: str) -> None:
        self.show({key: rows}, (lambda: print_rows(rows)) if rows else if_empty)

    def commit(self, plan: "ConfigEdit", **details: Any) -> None:
        self.conclude(self.write(plan.changes(), plan.warnings) | details)

    def write(self, changes: "list[FileChange]", warnings: Iterable[str] = ()) -> dict[str, Any]:
        """Show the diff, ask, and apply."""
        from apps.harness.files import transaction

        diff, warnings = "".join(change.diff() for change in changes), list(warnings)
        if not self.as_json or not (self.yes or self.dry_run):
            print_diff(diff, to_stderr=self.as_json)
        for warning in warnings:
            terminal.warn(warning)
        backup = None
        if changes and not self.dry_run:
            try:
                terminal.confirm("Apply this change?", yes=self.yes)
            except Refusal as refusal:
                raise NotConfirmed(str(refusal)) from None
            backup = transaction.apply(changes, self.name)
        files = [change.name for change in changes]
        return {
            "changed": bool(backup),
            "files": files,
            "diff": diff,
            "backup": backup,
            "warnings": warnings,
        }

    def conclude(self, outcome: dict[str, Any]) -> None:
        self.show(outcome, summary(outcome))


def group(description: str) -> typer.Typer:
    return typer.Typer(
        help=description,
        add_completion=False,
        no_args_is_help=True,
        rich_markup_mode=None,
        pretty_exceptions_enable=False,
        context_settings={"help_option_names": ["--help", "-h"]},
    )


def subgroup(parent: typer.Typer, name: str, description: str) -> typer.Typer:
    parent.add_typer(child := group(description), name=name)
    return child


def command(
    app: typer.Typer, name: str, example: str, *, writes: bool = False, asks: bool = False
) -> Callable[[Command], Command]:
    """Register a function whose first parameter is a `Run`, and give it the common options.

    A command `writes` if it goes through the write cycle, and `asks` if it confirms otherwise.
    """
    common: dict[str, Any] = {"dry_run": DryRun} if writes else {}
    common |= {"yes": terminal.Yes if writes or asks else _NeedlessYes, "as_json": terminal.Json}

    def register(function: Command) -> Command:
        def invoke(context: typer.Context, **values: Any) -> None:
            path = context.command_path.removeprefix("bulkhead pi ")
            function(Invocation(path, **{key: values.pop(key) for key in common}), **values)

        first, *own = inspect.signature(function).parameters.values()
        added = [
            inspect.Parameter(key, inspect.Parameter.KEYWORD_ONLY, default=False, annotation=kind)
            for key, kind in common.items()
        ]
        parameters = [first.replace(name="context", annotation=typer.Context), *own, *added]
        invoke.__signature__ = inspect.Signature(parameters)  # type: ignore[attr-defined]
        invoke.__annotations__ = {parameter.name: parameter.annotation for parameter in parameters}
        epilog = f"\b\nExample:\n  bulkhead pi {example}"
        app.command(name, help=inspect.getdoc(function), epilog=epilog)(invoke)
        return function

    return register


def summary(outcome: Mapping[str, Any]) -> str:
    if outcome["changed"]:
        undo = f"bulkhead pi backup restore {outcome['backup']}"
        return f"Changed {', '.join(outcome['files'])}. To undo: {undo}"
    return "Nothing was written." if outcome["files"] else "Nothing to change."


def remind_of_extension() -> None:
    from apps.harness.setup import packages

    if reminder := packages.extension_reminder():
        terminal.warn(reminder)


def print_rows(rows: list[dict[str, Any]]) -> None:
    headers = [key.replace("_", " ").capitalize() for key in rows[0]]
    terminal.print_table(headers, ([_cell(value) for value in row.values()] for row in rows))


def print_diff(diff: str, *, to_stderr: bool = False) -> None:
    colours = {"+": "green", "-": "red", "@": "cyan"}
    for line in terminal.printable(diff).split("\n")[:-1]:
        typer.secho(line, fg=colours.get(line[:1]), err=to_stderr)


def read_secret(prompt: str) -> str:
    """From a hidden prompt or standard input: an argument would stay in the shell's history."""
    if sys.stdin.isatty():
        text = typer.prompt(prompt, hide_input=True, err=True, default="", show_default=False)
    else:
        text = sys.stdin.buffer.read(MAX_SECRET + 1).decode("utf-8-sig", errors="replace")
    if len(text) > MAX_SECRET:
        raise Refusal(
            f"That is over {MAX_SECRET:,} characters, which no key is. Give the key alone."
        )
    if not text.strip():
        raise Refusal("Nothing was given. Type it at the prompt, or pipe it to standard input.")
    return str(text).strip()


def _cell(value: Any) -> Any:
    if isinstance(value, bool):
        return "yes" if value else ""
    return ", ".join(map(str, value)) if isinstance(value, list) else value
