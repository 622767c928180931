from django.apps import AppConfig

from apps.core.surfaces import Database


class ApprovalsConfig(AppConfig):
    name = "apps.console.approvals"
    label = "approvals"
    database = Database.CONSOLE
