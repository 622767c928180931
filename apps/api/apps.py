from django.apps import AppConfig

from apps.core.surfaces import Database


class ApiConfig(AppConfig):
    name = "apps.api"
    database = Database.CONSOLE
