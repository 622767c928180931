"""Runs one Django command, and words the faults that any command can meet."""

import gc
import os
import re
from difflib import get_close_matches

import django
import psycopg
from django.conf import settings
from django.core.management import get_commands, load_command_class
from django.db import OperationalError
from pydantic import ValidationError

from apps.core.errors import Refusal, describe_invalid
from apps.core.surfaces import Account


def dispatch(arguments: list[str]) -> None:
    # Typer loads rich only to draw its help, and that takes a tenth of a command's start.
    os.environ["TYPER_USE_RICH"] = str(int("--help" in arguments))
    django.setup()
    gc.freeze()  # Or loading the command sets off a collection of all of Django, for nothing.
    name, commands = arguments[0], get_commands()
    if name not in commands:
        near = "".join(
            f" Did you mean `{other}`?" for other in get_close_matches(name, commands, 1)
        )
        raise Refusal(f"There is no command `{name}`.{near} `bulkhead --help` lists them.")
    try:
        load_command_class(commands[name], name).run_from_argv(["bulkhead", *arguments])
        _tell_the_agent(name)
    except ValidationError as error:
        raise Refusal(describe_invalid(error)) from error
    except UnicodeEncodeError as error:
        # A file's name may be any bytes, so an argument is refused only once it is used as text.
        if odd := [each for each in arguments if re.search("[\ud800-\udfff]", each)]:
            raise Refusal(f"The argument {odd[0]!a} is not UTF-8 text.") from error
        raise
    except Refusal:
        raise  # Some are database errors too, and are worded already.
    except (OperationalError, psycopg.OperationalError) as error:
        raise Refusal(
            f"PostgreSQL could not do this: {str(error).splitlines()[0]}. "
            "See `bulkhead status` and `bulkhead logs postgres`."
        ) from error


def _tell_the_agent(command: str) -> None:
    """Nobody reads what a job prints, and the MCP server tells its client itself."""
    is_read = command != "mcp" and "BULKHEAD_UNATTENDED" not in os.environ
    if settings.SURFACE is Account.AGENT and is_read:
        from apps.core.actors import AGENT
        from apps.core.terminal import warn
        from apps.workspace import news  # Its models need Django to be set up.

        warn(*news.take(AGENT, lambda request: "shell"))
