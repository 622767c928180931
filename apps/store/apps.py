from django.apps import AppConfig

from apps.core.surfaces import Database


class StoreConfig(AppConfig):
    name = "apps.store"
    database = Database.CONSOLE
