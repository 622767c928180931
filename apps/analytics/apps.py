from django.apps import AppConfig

from apps.core.surfaces import Database


class AnalyticsConfig(AppConfig):
    name = "apps.analytics"
    database = Database.CONSOLE
