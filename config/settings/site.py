"""The public site. It loads no Console app and has no connection to console_db."""

from apps.core.surfaces import Account, Database, Role
from config import paths
from config.settings.base import *
from config.settings.base import HOME, LOGGING, SILENCED_SYSTEM_CHECKS, databases, secret_key

SURFACE = Account.SITE
SECRET_KEY = secret_key(SURFACE)

DATABASES = databases(Role.SITE, Database.SITE, Database.BRIDGE)
# Code that asks for the Console's database by name gets the same explanation as `default`.
DATABASES[Database.CONSOLE.value] = DATABASES["default"].copy()
# The first query of a request reconnects if it must, which saves a round trip on all the others.
DATABASES[Database.SITE.alias]["CONN_HEALTH_CHECKS"] = False
if HOME.config.site_replica:
    DATABASES[Database.SITE.alias]["HOST"] = str(HOME.config.site_replica)
# A bridge that hangs must not hold up the pages.
DATABASES[Database.BRIDGE.alias]["OPTIONS"]["options"] += " -c statement_timeout=1s"
DATABASES[Database.BRIDGE.alias]["OPTIONS"]["connect_timeout"] = 2
READY_DATABASES = [Database.SITE]

INSTALLED_APPS = ["apps.core", "apps.bridge", "apps.site"]
MIDDLEWARE = ["apps.site.middleware.AdmissionMiddleware"]
if HOME.config.tls:
    MIDDLEWARE[:0] = [
        "django.middleware.security.SecurityMiddleware",
        "django.middleware.clickjacking.XFrameOptionsMiddleware",
    ]
# No cookie reaches the site, so a forged request has nobody's authority to borrow.
SILENCED_SYSTEM_CHECKS += ["security.W003"]
ROOT_URLCONF = "config.urls.site"

TEMPLATES = [
    {"BACKEND": "django.template.backends.django.DjangoTemplates", "DIRS": [paths.TEMPLATES]}
]

# Django would log the path of every 404, which holds a share link or whatever a stranger typed.
LOGGING["loggers"] = {"django.request": {"level": "ERROR"}}
