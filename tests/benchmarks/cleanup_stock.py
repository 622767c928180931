"""The same cleanup as stock Django would do it, in a process whose memory can be measured."""

import sys
from datetime import timedelta

import django
from django.conf import settings
from django.db import models
from django.utils import timezone

DATABASE = {"ENGINE": "django.db.backends.postgresql", "NAME": "postgres", "USER": "bulkhead_db"}


def main():
    database = DATABASE | {"HOST": sys.argv[1], "OPTIONS": {"options": "-c search_path=bench"}}
    settings.configure(DATABASES={"default": database}, INSTALLED_APPS=["tests.benchmarks"])
    django.setup()

    class Run(models.Model):  # noqa: DJ008
        at = models.DateTimeField()

        class Meta:
            app_label, db_table = "benchmarks", "runs"

    class Step(models.Model):  # noqa: DJ008
        run = models.ForeignKey(Run, models.CASCADE)

        class Meta:
            app_label, db_table = "benchmarks", "steps"

    deleted, _ = Run.objects.filter(at__lt=timezone.now() - timedelta(days=90)).delete()
    assert deleted == 2_000_000


if __name__ == "__main__":
    main()
