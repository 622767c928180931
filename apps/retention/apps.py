from django.apps import AppConfig

from apps.core.surfaces import Database


class RetentionConfig(AppConfig):
    name = "apps.retention"
    database = Database.CONSOLE
