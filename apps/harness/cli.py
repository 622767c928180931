"""`bulkhead pi`. Only the module of the command that was asked for is imported."""

import io
import os
import sys
from importlib import import_module
from typing import TYPE_CHECKING, NoReturn

from apps.core.errors import Refusal
from apps.harness import home

if TYPE_CHECKING:
    from typer import Typer

#: The modules of `commands`, in the order of the help, each with the commands that it defines.
MODULES = {
    "onboard": ("onboard",),
    "doctor": ("doctor", "health"),
    "usage": ("usage", "budget"),
    "settings": ("default", "package", "install", "uninstall", "backup"),
    "providers": ("provider", "key", "model"),
    "turns": ("profile", "fallback", "pack", "autopilot", "persona", "memory"),
    "catalog": ("catalog", "update"),
    "tools": ("audit", "docs", "sonar", "erase"),
}


def main(argv: list[str]) -> NoReturn:
    if argv == ["host"]:
        import_module("apps.harness.turns.host").serve()
        sys.exit(0)
    from apps.core.terminal import warn

    if isinstance(sys.stdout, io.TextIOWrapper):
        # JSON is UTF-8 in any locale, and a file's name need not be valid Unicode.
        encoding = "utf-8" if "--json" in argv else None
        sys.stdout.reconfigure(encoding=encoding, errors="backslashreplace")
    try:
        if home.has_interrupted_write():
            warn(*filter(None, [import_module("apps.harness.files.transaction").recover()]))
        application(*argv[:1])(args=argv or ["--help"], prog_name="bulkhead pi")
    except BrokenPipeError:
        os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())
    except Refusal as refusal:
        warn(str(refusal))
    except OSError as error:
        place = error.filename or home.agent_dir()
        warn(f"{place}: {error.strerror or error}. Check the path, its permissions and the disk.")
    sys.exit(1)


def application(command: str = "") -> "Typer":
    """With only the module that defines `command`, if one does."""
    from apps.harness.commands.base import group

    app = group("Manage the pi coding agent: its files, health, spending and turns.")
    app.callback()(lambda: None)
    for module in [name for name, commands in MODULES.items() if command in commands] or MODULES:
        app.add_typer(import_module(f"apps.harness.commands.{module}").app)
    return app
