"""This app's cards on the Overview."""

from typing import Any

from django.http import HttpRequest

from apps.console import pages
from apps.tables import catalog, connections, history


def tables_card(request: HttpRequest) -> dict[str, Any]:
    with connections.reading() as connection:
        return {"tables": [each for each in catalog.tables(connection) if not each.is_partition]}


def changes_card(request: HttpRequest) -> dict[str, Any]:
    with connections.reading() as connection:
        return {"changes": history.changes(connection, by=pages.actor(request), limit=5)}
