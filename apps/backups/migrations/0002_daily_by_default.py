from typing import Any

from django.db import migrations


def schedule_daily(apps: Any, schema_editor: Any) -> None:
    """Unless someone chose otherwise. Stopping a schedule deleted its row, but not its runs."""
    alias = schema_editor.connection.alias
    schedules = apps.get_model("backups", "Schedule").objects.using(alias)
    runs = apps.get_model("console", "JobRun").objects.using(alias).filter(job="backup")
    if not (schedules.exists() or runs.exists()):
        schedules.create(words="every day at 3am", cron="0 3 * * *", by="")


class Migration(migrations.Migration):
    dependencies = [("backups", "0001_initial"), ("console", "0002_jobswitch")]
    operations = [migrations.RunPython(schedule_daily, migrations.RunPython.noop)]
