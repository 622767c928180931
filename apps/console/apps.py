from django.apps import AppConfig
from django.contrib.admin import apps as admin_apps

from apps.core.surfaces import Database


class ConsoleConfig(AppConfig):
    name = "apps.console"
    verbose_name = "Console"
    default = True
    database = Database.CONSOLE


class ConsoleAdminConfig(admin_apps.SimpleAdminConfig):
    default = False
    default_site = "apps.console.site.ConsoleSite"
