"""The agent's commands: the Console's code, with the agent's role and key."""

from apps.core.surfaces import Account, Database, Role
from config.settings.base import databases, secret_key
from config.settings.console import *

SURFACE = Account.AGENT
SECRET_KEY = secret_key(SURFACE)
DATABASES = databases(Role.AGENT, Database.CONSOLE, Database.SITE, Database.BRIDGE)
