from typing import Any

from django.apps import AppConfig

from apps.core.surfaces import Database
from apps.tables.signals import RaisedColumn, labels_raised


class WorkspaceConfig(AppConfig):
    name = "apps.workspace"
    database = Database.CONSOLE

    def ready(self) -> None:
        labels_raised.connect(take_down)


def take_down(*, columns: list[RaisedColumn], **kwargs: Any) -> list[str]:
    # Every command would load these otherwise.
    from apps.workspace import downloads
    from apps.workspace.code_apps import takedowns

    return takedowns.after_rises(columns) + downloads.follow_labels(columns)
