import sys

from django.apps import AppConfig, apps
from django.conf import settings
from django.core import checks

from apps.core.pinning import AppFence, check_pins
from apps.core.surfaces import Account


class CoreConfig(AppConfig):
    name = "apps.core"

    def ready(self) -> None:
        checks.register(check_pins, checks.Tags.models)
        if settings.SURFACE is Account.SITE:
            sys.meta_path.insert(0, AppFence({app.name for app in apps.get_app_configs()}))
