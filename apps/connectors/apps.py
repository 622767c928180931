from django.apps import AppConfig

from apps.core.surfaces import Database


class ConnectorsConfig(AppConfig):
    name = "apps.connectors"
    database = Database.CONSOLE
