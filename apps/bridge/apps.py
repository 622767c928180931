from django.apps import AppConfig

from apps.core.surfaces import Database


class BridgeConfig(AppConfig):
    name = "apps.bridge"
    database = Database.BRIDGE
