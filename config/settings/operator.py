"""The operator's commands and the maintenance service, which use no model."""

from apps.core.surfaces import Account
from config.settings.base import *

SURFACE = Account.OPERATOR
INSTALLED_APPS = ["apps.core", "apps.stack"]
