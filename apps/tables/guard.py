"""Installing and verifying the functions and event triggers in sql/, which guard app schemas."""

from collections.abc import Iterator
from pathlib import Path
from typing import Any

from django.db import connections, transaction

from apps.core.home import Home
from apps.core.surfaces import Database
from apps.stack.checks import CheckResult
from apps.stack.parts import StackPart
from apps.stack.privileges import declared, grants

EVENT_TRIGGERS = (
    *("before_command", "before_query_command", "before_loss", "before_rewrite"),
    *("after_drop", "after_command", "screen_command", "screen_rewrite"),
    *("after_grant", "before_extension", "after_extension"),
)


def install(using: str, **kwargs: Any) -> None:
    """Run after every migration, so that the database always has this version's functions."""
    if using != Database.CONSOLE.alias:
        return
    with transaction.atomic(using=using), connections[using].cursor() as cursor:
        for statement in statements():
            cursor.execute(statement)


def statements() -> Iterator[str]:
    yield "SET LOCAL session_replication_role = replica; SET LOCAL search_path = ''"
    yield "SET LOCAL check_function_bodies = off"  # A function may call one of a later file.
    limited = declared.table().limited
    constants = {"max_app_sets": limited.twins, "agent_twin_connections": limited.agent_connections}
    for name, value in constants.items():
        yield f"CREATE OR REPLACE FUNCTION bulkhead.{name}() RETURNS integer RETURN {value}"
    for file in sorted(Path(__file__).with_name("sql").glob("*.sql")):
        yield file.read_text()


class Guard(StackPart):
    name = "app tables"

    def checks(self, home: Home) -> Iterator[CheckResult]:
        with grants.connect(home, Database.CONSOLE) as owner:

            def problems(view: str) -> list[str]:
                return [
                    problem for (problem,) in owner.execute(f"SELECT problem FROM bulkhead.{view}")
                ]

            query = "SELECT evtname FROM pg_event_trigger WHERE evtenabled IN ('O', 'A')"
            active = {name for (name,) in owner.execute(query)}
            off = [
                f"The event trigger bulkhead_{name} is missing or off."
                for name in EVENT_TRIGGERS
                if f"bulkhead_{name}" not in active
            ]
            yield CheckResult.of(
                "undo", off + problems("trigger_drift"), "Every app table is recorded."
            )
            yield CheckResult.of(
                "labels",
                problems("grant_drift") + problems("invoker_drift"),
                "Reports can read public and internal columns only.",
            )
