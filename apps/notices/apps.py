from django.apps import AppConfig

from apps.core.surfaces import Database


class NoticesConfig(AppConfig):
    name = "apps.notices"
    database = Database.CONSOLE
