from django.apps import AppConfig

from apps.core.surfaces import Database


class TablesConfig(AppConfig):
    name = "apps.tables"
    database = Database.CONSOLE
