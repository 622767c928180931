"""The system service: secrets, connectors and their audit log. It reaches system_db alone."""

from apps.core.surfaces import Account, Database, Role
from config.settings.base import *
from config.settings.base import LOGGING, databases, secret_key

SURFACE = Account.SYSTEM
SECRET_KEY = secret_key(SURFACE)

DATABASES = databases(Role.SYSTEM, Database.SYSTEM)

INSTALLED_APPS = ["apps.core", "apps.system"]

# Below this level they log headers and addresses, which hold credentials.
LOGGING["loggers"] = {name: {"level": "ERROR"} for name in ("httpcore2", "urllib3", "uvicorn")}
