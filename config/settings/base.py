"""What every surface shares. Each has a module of its own beside this one."""

from typing import Any
from urllib.parse import urlsplit

import environ

from apps.core import lock_waits
from apps.core.home import PG_PORT, Home
from apps.core.surfaces import Account, Database, Role
from config import paths

env = environ.Env()

HOME = Home.current()

DEBUG = False
SITE_URL = HOME.config.site_url
CONSOLE_URL = HOME.config.console_url
ALLOWED_HOSTS = [
    urlsplit(SITE_URL).hostname,
    urlsplit(CONSOLE_URL).hostname,
    "localhost",
    "127.0.0.1",
]

if HOME.config.tls:
    # Only nginx can reach a surface's socket, and it always sets this header.
    SECURE_PROXY_SSL_HEADER = ("HTTP_X_FORWARDED_PROTO", "https")
    SECURE_SSL_REDIRECT = True
    SECURE_REDIRECT_EXEMPT = [r"^-/(health|ready)$"]
    SECURE_HSTS_SECONDS = 365 * 24 * 3600
    SECURE_HSTS_INCLUDE_SUBDOMAINS = True

# Asking browsers to preload HSTS binds a whole domain for good, which is for its owner to do.
SILENCED_SYSTEM_CHECKS = ["security.W021"]

TIME_ZONE = HOME.config.timezone.key
USE_I18N = False

DEFAULT_AUTO_FIELD = "django.db.models.BigAutoField"
DATABASE_ROUTERS = ["config.router.PinnedRouter"]
THIRD_PARTY_DATABASES = dict.fromkeys(
    ["admin", "auth", "axes", "contenttypes", "django_q", "otp_totp", "sessions"], Database.CONSOLE
)

STATIC_URL = "/static/"
STATIC_ROOT = HOME.static
STATICFILES_DIRS = [paths.STATIC]

LOGGING = {
    "version": 1,
    "disable_existing_loggers": False,
    "formatters": {
        "line": {"format": "%(asctime)s %(levelname)s %(name)s: %(message)s"},
        "json": {"class": "apps.core.logs.JsonFormatter"},
    },
    "handlers": {
        "stderr": {
            "class": "logging.StreamHandler",
            "formatter": env.str("BULKHEAD_LOG_FORMAT", default="line"),
        }
    },
    "root": {"handlers": ["stderr"], "level": env.str("BULKHEAD_LOG_LEVEL", default="WARNING")},
}

DT_MANAGE_SCRIPT = "bulkhead"
DT_RICH_TRACEBACK_CONFIG = {"no_install": True}


def databases(role: Role, *reachable: Database) -> dict[str, dict[str, Any]]:
    """Connections as `role`. The alias of any other database explains why it is closed."""
    return {
        database.alias: _connection(role, database)
        if database in reachable
        else {"ENGINE": "apps.core.closed_database", "NAME": database.value}
        for database in Database
    }


def _connection(role: Role, database: Database) -> dict[str, Any]:
    # A login may act as another role by default, as the agent's does for its app schemas.
    options = f"-c role={role} -c search_path=public"
    if role is not Role.OWNER:
        options += f" -c lock_timeout={lock_waits.TIMEOUT_SECONDS}s"
    return {
        "ENGINE": "apps.core.database",
        "HOST": str(HOME.socket_dir),
        "PORT": PG_PORT,
        "NAME": database.value,
        "USER": role.value,
        "CONN_MAX_AGE": 600,
        "CONN_HEALTH_CHECKS": True,
        "OPTIONS": {"options": options, "connect_timeout": 5, "application_name": "bulkhead"},
    }


def secret_key(surface: Account) -> str:
    """The surface's own key. Empty where there is none to read, so that `--help` still works."""
    try:
        return HOME.key_file(surface).read_text()
    except (FileNotFoundError, PermissionError):
        return ""
