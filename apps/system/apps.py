from django.apps import AppConfig

from apps.core.surfaces import Database


class SystemConfig(AppConfig):
    name = "apps.system"
    database = Database.SYSTEM
