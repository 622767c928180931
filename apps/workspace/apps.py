from django.apps import AppConfig

from apps.core.surfaces import Database


class WorkspaceConfig(AppConfig):
    name = "apps.workspace"
    database = Database.CONSOLE
