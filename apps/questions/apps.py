from django.apps import AppConfig

from apps.core.surfaces import Database


class QuestionsConfig(AppConfig):
    name = "apps.questions"
    database = Database.CONSOLE
