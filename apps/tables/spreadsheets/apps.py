from django.apps import AppConfig

from apps.core.surfaces import Database


class SpreadsheetsConfig(AppConfig):
    name = "apps.tables.spreadsheets"
    database = Database.CONSOLE
