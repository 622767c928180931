from django.apps import AppConfig

from apps.core.surfaces import Database


class OAuthConfig(AppConfig):
    name = "apps.console.oauth"
    label = "oauth"
    database = Database.CONSOLE
