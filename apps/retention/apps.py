from typing import Any

from django.apps import AppConfig

from apps.core.surfaces import Database
from apps.tables.signals import change_undone


class RetentionConfig(AppConfig):
    name = "apps.retention"
    database = Database.CONSOLE

    def ready(self) -> None:
        change_undone.connect(pause_policy)


def pause_policy(*, change: int, **kwargs: Any) -> str | None:
    from apps.retention import policies  # Every command would load it otherwise.

    return policies.pause_after_undo(change, by=kwargs["by"])
