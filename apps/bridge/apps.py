from django.apps import AppConfig
from django.conf import settings

from apps.core.surfaces import Account, Database


class BridgeConfig(AppConfig):
    name = "apps.bridge"
    verbose_name = "Public site"
    database = Database.BRIDGE

    def ready(self) -> None:
        if settings.SURFACE is Account.SITE:
            from apps.bridge import visits

            visits.start()
