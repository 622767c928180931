from django.db import migrations, models

# The functions that unfinished work names are those of the release before.
MERGE = """
    UPDATE console_run
    SET state = 'failed', finished_at = now(),
        message = 'An upgrade interrupted it. Check, and start it again.'
    WHERE finished_at IS NULL;
    UPDATE console_run SET job = 'verify' WHERE title = 'Verify isolation';

    INSERT INTO console_run (
        title, by, rank, job, slot, function, arguments, state, is_delegated, attempts, step,
        output, message, next_url, retry_url, created_at, finished_at)
    SELECT job, 'scheduler', 'member', job, slot, '', '{}', state, false, attempts, '',
           '', message, '', '', created_at, finished_at
    FROM console_jobrun ORDER BY id;
"""


class Migration(migrations.Migration):
    dependencies = [
        ("console", "0003_delete_verification"),
        # These use the two models under their old names.
        ("backups", "0002_daily_by_default"),
        ("tables", "0007_import_settings"),
    ]
    operations = [
        migrations.RenameModel("Work", "Run"),
        migrations.AlterField("run", "by", models.CharField(default="scheduler", max_length=150)),
        migrations.AlterField("run", "rank", models.CharField(default="member", max_length=10)),
        migrations.AlterField("run", "function", models.CharField(blank=True, max_length=200)),
        migrations.AddField("run", "job", models.CharField(blank=True, max_length=200)),
        migrations.AddField("run", "slot", models.DateTimeField(blank=True, null=True)),
        migrations.AddField("run", "is_delegated", models.BooleanField(default=False)),
        migrations.AddField("run", "attempts", models.PositiveSmallIntegerField(default=0)),
        migrations.AddField("run", "output", models.TextField(blank=True)),
        migrations.AddConstraint(
            "run", models.UniqueConstraint(fields=("job", "slot"), name="one_run_for_a_slot")
        ),
        migrations.RunSQL(MERGE, migrations.RunSQL.noop),
        migrations.DeleteModel("JobRun"),
    ]
