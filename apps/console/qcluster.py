"""The django-q2 cluster's process."""

from threading import Thread
from typing import Any

import django
from django.conf import settings
from django.core.management import call_command

from apps.core import readiness


def announce(**kwargs: Any) -> None:
    readiness.announce(settings.HOME, "qcluster")


def main() -> None:
    django.setup()
    # These need the models, and so the set-up.
    from django_q.signals import post_spawn

    from apps.console import watchdog

    # A thread that sleeps first, so that it holds no lock or connection when the cluster forks.
    Thread(target=watchdog.watch, daemon=True).start()
    post_spawn.connect(announce)
    call_command("qcluster")


if __name__ == "__main__":
    main()
