from django.apps import AppConfig

from apps.core.surfaces import Database


class AccountsConfig(AppConfig):
    name = "apps.console.accounts"
    label = "accounts"
    database = Database.CONSOLE
