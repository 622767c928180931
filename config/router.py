"""Pins every app to the database that it declares."""

from typing import Any

from django.db.models import Model

from apps.core.pinning import database_of


class PinnedRouter:
    def db_for_read(self, model: type[Model], **hints: Any) -> str:
        return database_of(model._meta.app_label).alias

    db_for_write = db_for_read

    def allow_relation(self, first: Model, second: Model, **hints: Any) -> bool:
        return database_of(first._meta.app_label) is database_of(second._meta.app_label)

    def allow_migrate(self, db: str, app_label: str, **hints: Any) -> bool:
        return db == database_of(app_label).alias
