from django.apps import AppConfig

from apps.core.surfaces import Database


class SavedViewsConfig(AppConfig):
    name = "apps.tables.saved_views"
    database = Database.CONSOLE
