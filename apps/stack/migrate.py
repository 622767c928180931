"""Migrates each database and collects the static files, as the owner of the platform's tables."""

import os

import django
from django.core.management import call_command

from apps.core.surfaces import Database


def main() -> None:
    os.environ["DJANGO_SETTINGS_MODULE"] = "config.settings.owner"
    django.setup()
    call_command("check")
    for database in Database:
        call_command("migrate", database=database.alias, interactive=False, verbosity=0)
    call_command("collectstatic", interactive=False, clear=True, verbosity=0)


if __name__ == "__main__":
    main()
