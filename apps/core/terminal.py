"""What every command shares when it talks to a person or a script."""

import sys
from collections.abc import Callable, Iterable, Sequence
from typing import TYPE_CHECKING, Annotated, Any, BinaryIO

import typer

from apps.core.errors import Refusal
from apps.core.jsonable import dumps, jsonable

if TYPE_CHECKING:
    from apps.core.actions import Confirm

Json = Annotated[bool, typer.Option("--json", help="Print one JSON document and nothing else.")]
Yes = Annotated[bool, typer.Option("--yes", "-y", help="Do not ask for confirmation.")]

# Users' text must not move the cursor or retitle the window of whoever prints it.
_CONTROLS = {code: f"\\x{code:02x}" for code in (*range(9), *range(11, 32), *range(127, 160))}


def printable(text: str) -> str:
    return text.translate(_CONTROLS)


def show(document: Any, as_json: bool, for_people: str | Callable[[], None]) -> None:
    """Print a command's result: `document` for a script, or else a message or a drawing."""
    if as_json:
        print(dumps(document))
    elif isinstance(for_people, str):
        print(printable(for_people))
    else:
        for_people()


def warn(*messages: str) -> None:
    for message in messages:
        print(printable(message), file=sys.stderr)


def print_table(headers: Sequence[str], rows: Iterable[Sequence[Any]]) -> None:
    # Imported here, because rich doubles the start-up time of a command that draws nothing.
    from rich import box
    from rich.console import Console
    from rich.table import Table
    from rich.text import Text

    table = Table(box=box.SIMPLE_HEAD, show_edge=False, pad_edge=False)
    for header in headers:
        table.add_column(Text(printable(header)), overflow="fold")
    for row in rows:
        table.add_row(*(Text(printable(cell_text(value))) for value in row))
    Console(width=None if sys.stdout.isatty() else 10_000).print(table)


def cell_text(value: Any) -> str:
    plain = jsonable(value)
    if plain is None:
        return ""
    return plain if isinstance(plain, str) else dumps(plain)


def confirm(question: str, *, yes: bool) -> None:
    """Return if the user agrees, and refuse if they don't or can't be asked."""
    if yes:
        return
    if not sys.stdin.isatty():
        raise Refusal(f"{question} There is no terminal to ask on, so pass --yes to go ahead.")
    if not typer.confirm(question, err=True):
        raise Refusal("Nothing was changed.")


def confirmation(yes: bool) -> "Confirm":
    """For an action that asks its own question."""
    return lambda question, shown="": confirm(printable(question), yes=yes)


def read_text(file: BinaryIO, *, max_bytes: int) -> str:
    """A text file as an editor saved it: UTF-8, with or without a byte order mark."""
    content = file.read(max_bytes + 1)
    if len(content) > max_bytes:
        raise Refusal(f"{file.name} is larger than the limit of {max_bytes:,} bytes.")
    try:
        return content.decode("utf-8-sig")
    except UnicodeDecodeError as error:
        line = content.count(b"\n", 0, error.start) + 1
        raise Refusal(f"Line {line} of {file.name} is not UTF-8. Save it as UTF-8.") from None
