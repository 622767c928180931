"""Migrations and static files. Nothing that serves a request runs with these settings."""

from django.core.management.utils import get_random_secret_key

from apps.core.surfaces import Account, Database, Role
from config.settings.base import databases
from config.settings.console import *
from config.settings.console import INSTALLED_APPS as CONSOLE_APPS

SURFACE = Account.OPERATOR
SECRET_KEY = get_random_secret_key()
DATABASES = databases(Role.OWNER, *Database)
INSTALLED_APPS = [*CONSOLE_APPS, "apps.system"]
