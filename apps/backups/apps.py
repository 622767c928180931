from django.apps import AppConfig

from apps.core.surfaces import Database


class BackupsConfig(AppConfig):
    name = "apps.backups"
    database = Database.CONSOLE
