from django.apps import AppConfig

from apps.core.surfaces import Database


class PublishingConfig(AppConfig):
    name = "apps.publishing"
    database = Database.CONSOLE
