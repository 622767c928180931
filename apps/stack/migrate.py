"""Migrates each database and collects the static files, as the owner of the platform's tables."""

import os

import django
from django.core import checks
from django.core.management import call_command
from django.db import connections
from django.db.migrations.loader import MigrationLoader

from apps.core.pinning import database_of
from apps.core.surfaces import Database


def main() -> None:
    os.environ["DJANGO_SETTINGS_MODULE"] = "config.settings.owner"
    django.setup()
    call_command("check", tags=[checks.Tags.models])
    labels = sorted(MigrationLoader(None).migrated_apps)
    for database in Database:
        # After a crash, the next `up` repeats whatever was lost.
        connections[database.alias].cursor().execute("SET synchronous_commit = off")
        # Going through another database's migrations does nothing, and takes as long.
        own = [[label] for label in labels if database_of(label) is database]
        for target in [[]] if database is Database.CONSOLE else own:
            call_command("migrate", *target, database=database.alias, verbosity=0)
    unused = ["*.map", "redoc.*"]
    call_command("collectstatic", interactive=False, clear=True, verbosity=0, ignore=unused)


if __name__ == "__main__":
    main()
