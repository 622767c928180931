"""The public site. It loads no Console app and has no connection to console_db."""

from apps.core.surfaces import Account, Database, Role
from config import paths
from config.settings.base import *
from config.settings.base import databases, secret_key

SURFACE = Account.SITE
SECRET_KEY = secret_key(SURFACE)

MAIN_DATABASE = Database.SITE
DATABASES = databases(Role.SITE, Database.SITE, Database.BRIDGE)
# Code that asks for the Console's database by name gets the same explanation as `default`.
DATABASES[Database.CONSOLE.value] = DATABASES["default"].copy()

INSTALLED_APPS = ["apps.core", "apps.bridge", "apps.site"]
MIDDLEWARE: list[str] = []
ROOT_URLCONF = "config.urls.site"

TEMPLATES = [
    {"BACKEND": "django.template.backends.django.DjangoTemplates", "DIRS": [paths.TEMPLATES]}
]
