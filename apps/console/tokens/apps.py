from django.apps import AppConfig

from apps.core.surfaces import Database


class TokensConfig(AppConfig):
    name = "apps.console.tokens"
    label = "tokens"
    database = Database.CONSOLE
