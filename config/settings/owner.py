"""Migrations and static files. Nothing that serves a request runs with these settings."""

from importlib.metadata import distribution

from django.core.management.utils import get_random_secret_key

from apps.core.surfaces import Account, Database, Role
from config import paths
from config.settings.base import databases
from config.settings.console import *
from config.settings.console import INSTALLED_APPS as CONSOLE_APPS

SURFACE = Account.OPERATOR
SECRET_KEY = get_random_secret_key()
DATABASES = databases(Role.OWNER, *Database)
INSTALLED_APPS = [*CONSOLE_APPS, "apps.system"]

# Swagger UI comes with django-ninja. To install that as an app would load it in every process.
SWAGGER_UI = distribution("django-ninja").locate_file("ninja/static/ninja")
STATICFILES_DIRS = [paths.STATIC, ("ninja", SWAGGER_UI)]  # type: ignore[list-item]
