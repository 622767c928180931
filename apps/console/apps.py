from django.apps import AppConfig
from django.contrib.admin import apps as admin_apps
from django.db.models.signals import post_migrate

from apps.core import channels
from apps.core.surfaces import Database


class ConsoleConfig(AppConfig):
    name = "apps.console"
    verbose_name = "Console"
    default = True
    database = Database.CONSOLE

    def ready(self) -> None:
        post_migrate.connect(channels.install_triggers, sender=self)


class ConsoleAdminConfig(admin_apps.SimpleAdminConfig):
    default = False
    default_site = "apps.console.site.ConsoleSite"
