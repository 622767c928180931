"""Which database each app's tables live in, and a clear error for what a surface may not reach.

An app of ours declares `database` on its `AppConfig`. Other people's apps are listed in the setting
`THIRD_PARTY_DATABASES`. There is no default. PostgreSQL and the kernel are what keep a surface out:
the fence here only turns their bare "permission denied" into advice.
"""

from collections.abc import Collection, Iterator
from importlib.abc import MetaPathFinder
from typing import Any

from django.apps import AppConfig, apps
from django.conf import settings
from django.core.checks import Error
from django.core.exceptions import ImproperlyConfigured

from apps.core.errors import WrongSurface
from apps.core.surfaces import Account, Database

ROUTER = "config.router.PinnedRouter"
_HINT = f"Set `database` on its AppConfig to one of {', '.join(Database)}."


def database_of(app_label: str) -> Database:
    database = _declared(apps.get_app_config(app_label))
    if database is None:
        raise ImproperlyConfigured(f"The app {app_label!r} declares no database. {_HINT}")
    return database


def _declared(app: AppConfig) -> Database | None:
    name = getattr(app, "database", settings.THIRD_PARTY_DATABASES.get(app.label))
    return Database(name) if name in list(Database) else None


def check_pins(**kwargs: Any) -> list[Error]:
    errors = [error for app in apps.get_app_configs() for error in _check_app(app)]
    if settings.DATABASE_ROUTERS[:1] != [ROUTER]:
        errors.append(Error(f"{ROUTER} must come first in DATABASE_ROUTERS.", id="bulkhead.E003"))
    return errors


def _check_app(app: AppConfig) -> Iterator[Error]:
    database = _declared(app)
    if database is None and app.models:
        message = f"The app {app.label!r} has models but declares no database."
        yield Error(message, hint=_HINT, obj=app.name, id="bulkhead.E001")
        return
    for model in app.get_models():
        for field in (*model._meta.fields, *model._meta.many_to_many):
            target = field.related_model
            if isinstance(target, type) and _declared(target._meta.app_config) is not database:
                message = f"It points at {target._meta.label}, which is not in {database}."
                yield Error(message, hint="Store a plain id.", obj=field, id="bulkhead.E002")


_WAY_FROM_THE_SITE = (
    "Publish what visitors should see, which copies it to site_db, and send what they submit "
    "to the Console through console_site_db (apps.bridge)."
)


def out_of_reach(what: str) -> WrongSurface:
    way = _WAY_FROM_THE_SITE if settings.SURFACE is Account.SITE else "Do this in its own surface."
    return WrongSurface(f"The {settings.SURFACE} process cannot use {what}. {way}")


class AppFence(MetaPathFinder):
    """Refuses the import of any Bulkhead app that the surface has not installed."""

    def __init__(self, installed: Collection[str]) -> None:
        self.installed = installed

    def find_spec(self, fullname: str, *args: Any, **kwargs: Any) -> None:
        if fullname.rpartition(".")[0] == "apps" and fullname not in self.installed:
            raise out_of_reach(fullname)
