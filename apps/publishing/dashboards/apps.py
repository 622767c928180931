from django.apps import AppConfig

from apps.core.surfaces import Database


class DashboardsConfig(AppConfig):
    name = "apps.publishing.dashboards"
    database = Database.CONSOLE
