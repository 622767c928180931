"""The `bulkhead` command: picks the surface that a command runs in, then hands over to Django.

Imports are late on purpose. `bulkhead pi` and `--version` answer without loading Django.
"""

import os
import pkgutil
import sys
from importlib import import_module
from itertools import takewhile

from apps.core.errors import NotAllowed, Refusal
from config import paths

#: Django's commands that work on the schema or the code, and need no surface.
OWNER_COMMANDS = {"check", "makemigrations", "migrate", "showmigrations", "sqlmigrate"}
#: These run as the agent, whoever starts them.
AGENT_COMMANDS = {"agent", "mcp"}


def main() -> None:
    try:
        run(sys.argv[1:])
    except Refusal as refusal:
        from apps.core.terminal import warn

        warn(str(refusal))
        sys.exit(1)


def run(arguments: list[str]) -> None:
    as_agent, arguments = _split_surface(arguments)
    match arguments:
        case ["--version"]:
            print(import_module("importlib.metadata").version("bulkhead"))
        case ["pi", *rest] if not as_agent:
            import_module("apps.harness.cli").main(rest)
        case [] | ["help" | "--help" | "-h"]:
            os.environ["DJANGO_SETTINGS_MODULE"] = "config.settings.owner"
            import_module("config.overview").print_overview()
        case ["help", *command]:
            words = takewhile(lambda word: not word.startswith("-"), command)
            run([*(["--as=agent"] if as_agent else []), *words, "--help"])
        case _:
            _run_in_installation(arguments, as_agent)


def _split_surface(arguments: list[str]) -> tuple[bool, list[str]]:
    match arguments:
        case ["--as", "agent", *rest] | ["--as=agent", *rest]:
            os.environ.pop("BULKHEAD_SHELL", None)
            return True, rest
        case [option, *_] if option.partition("=")[0] == "--as":
            raise Refusal("--as takes only `agent`, as in `bulkhead --as agent sql 'select 1'`.")
    # `agent run` sets the variable, since in single-user mode the OS user does not tell.
    inherited = os.environ.get("BULKHEAD_AS") == "agent"
    return inherited or not AGENT_COMMANDS.isdisjoint(arguments[:1]), arguments


def _run_in_installation(arguments: list[str], as_agent: bool) -> None:
    from apps.core import identity
    from apps.core.home import Home
    from apps.core.surfaces import Account
    from apps.stack import runtime

    command, home = arguments[0], Home.current()
    sys.argv[0] = "bulkhead"
    # libpq would let these send a connection elsewhere.
    for name in [name for name in os.environ if name.startswith("PG")]:
        del os.environ[name]

    as_agent = as_agent or runtime.current_user() == Account.AGENT.user
    surface = _surface_of(command, as_agent)
    if surface in {Account.CONSOLE, Account.AGENT}:
        runtime.hand_over_if_closed(home, sys.argv[1:])
    if as_agent:
        try:
            home.require()
            identity.become(home, Account.AGENT)
        except Refusal:
            # Whoever cannot be the agent may still read a command's help.
            if arguments[-1] != "--help" or len(arguments) > 3 or "--" in arguments:
                raise
    if command == "pi":
        import_module("apps.harness.cli").main(arguments[1:])
    else:
        os.environ["DJANGO_SETTINGS_MODULE"] = f"config.settings.{surface}"
        import_module("config.dispatch").dispatch(arguments)


def _surface_of(command: str, as_agent: bool) -> str:
    folder = paths.CODE / "apps" / "stack" / "management" / "commands"
    for_operator = command in {module.name for module in pkgutil.iter_modules([str(folder)])}
    if not as_agent:
        return "operator" if for_operator else "owner" if command in OWNER_COMMANDS else "console"
    if for_operator or command in OWNER_COMMANDS:
        raise NotAllowed(f"The agent may not run `bulkhead {command}`. Ask the operator to.")
    return "agent"
