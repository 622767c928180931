"""The base of every `bulkhead` command."""

import os
from collections.abc import Callable
from dataclasses import replace
from typing import Any

from django.conf import settings
from django_typer.management import TyperCommand
from typer import TyperException

from apps.core import identity
from apps.core.actors import AGENT, OPERATOR, Actor
from apps.core.errors import NotAllowed, NotRunning, Refusal
from apps.core.home import Home
from apps.core.surfaces import Account


class BulkheadCommand(TyperCommand):
    # It has no docstring, because every group of commands would show that as its help.

    requires_system_checks: Any = ()
    #: Django's own options mean nothing to Bulkhead's users.
    suppressed_base_arguments = {
        "force_color",
        "hide_locals",
        "no_color",
        "pythonpath",
        "settings",
        "show_locals",
        "skip_checks",
        "traceback",
        "verbosity",
        "version",
    }

    def __exit__(self, kind: Any, error: Any, traceback: Any) -> Any:
        """Refuse a mistyped command in one line, and not with its help on standard output."""
        leave: Callable[..., Any] = super().__exit__
        if isinstance(error, TyperException):
            leave(None, None, None)
            raise Refusal(f"{error.format_message()} Add --help to see how to use it.") from None
        return leave(kind, error, traceback)

    def begin(self, *, agent_may: bool = True) -> Actor:
        """Become the surface's OS user, and say who is acting.

        Read the caller's files before this, and touch no database until after it: PostgreSQL
        refuses the surface's role to anyone else.
        """
        home: Home = settings.HOME
        home.require()
        identity.become(home, settings.SURFACE)
        agent = replace(AGENT, has_shell="BULKHEAD_SHELL" in os.environ)
        by = agent if settings.SURFACE is Account.AGENT else OPERATOR
        if by.is_agent and not agent_may:
            raise NotAllowed("The agent may not run this command. Ask an admin to do it.")
        if not home.socket("postgres").exists():
            raise NotRunning(home.root)
        return by
