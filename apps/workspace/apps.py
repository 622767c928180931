from typing import Any

from django.apps import AppConfig

from apps.core.surfaces import Database
from apps.tables.signals import RaisedColumn, labels_raised


class WorkspaceConfig(AppConfig):
    name = "apps.workspace"
    database = Database.CONSOLE

    def ready(self) -> None:
        labels_raised.connect(stop_site_apps)


def stop_site_apps(*, columns: list[RaisedColumn], **kwargs: Any) -> list[str]:
    from apps.workspace.code_apps import takedowns  # Every command would load it otherwise.

    return takedowns.after_rises(columns)
