from typing import Any

from django.apps import AppConfig

from apps.core.surfaces import Database
from apps.tables.signals import RaisedColumn, labels_raised


class PublishingConfig(AppConfig):
    name = "apps.publishing"
    database = Database.CONSOLE

    def ready(self) -> None:
        labels_raised.connect(take_down_pages)


def take_down_pages(*, columns: list[RaisedColumn], **kwargs: Any) -> list[str]:
    from apps.publishing import takedowns  # Every command would load it otherwise.

    return takedowns.after_rises(columns)
