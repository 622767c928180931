"""The django-q2 cluster's process."""

from typing import Any

import django
from django.conf import settings
from django.core.management import call_command

from apps.core import readiness


def announce(**kwargs: Any) -> None:
    readiness.announce(settings.HOME, "qcluster")


def main() -> None:
    django.setup()
    from django_q.signals import post_spawn  # It needs the models, and so the set-up.

    post_spawn.connect(announce)
    call_command("qcluster")


if __name__ == "__main__":
    main()
