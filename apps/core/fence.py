"""Explains the bulkhead to code that runs into it.

PostgreSQL and the kernel are what keep a surface out. This turns their bare "permission denied"
into an error that says what to do instead.
"""

from collections.abc import Collection
from importlib.abc import MetaPathFinder
from typing import Any

from django.conf import settings

from apps.core.errors import WrongSurface
from apps.core.surfaces import Account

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
