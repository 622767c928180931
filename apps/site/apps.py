from django.apps import AppConfig

from apps.core.surfaces import Database


class SiteConfig(AppConfig):
    name = "apps.site"
    database = Database.SITE
