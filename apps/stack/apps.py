from typing import Any

from django.apps import AppConfig
from django.core import checks


class StackConfig(AppConfig):
    name = "apps.stack"

    def ready(self) -> None:
        checks.register(_check_site, checks.Tags.security, deploy=True)


def _check_site(**kwargs: Any) -> list[checks.CheckMessage]:
    from apps.stack.production import check_site  # Only `check --deploy` needs it.

    return check_site()
