from typing import Any

from django.apps import AppConfig
from django.db.models.signals import post_migrate

from apps.core.surfaces import Database


class TablesConfig(AppConfig):
    name = "apps.tables"
    database = Database.CONSOLE

    def ready(self) -> None:
        post_migrate.connect(install_guard, sender=self)


def install_guard(**kwargs: Any) -> None:
    from apps.tables import guard  # Only migrating needs it, and every command would load it.

    guard.install(**kwargs)
