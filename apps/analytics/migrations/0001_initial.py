import django.db.models.functions.datetime
from django.db import migrations, models


class Migration(migrations.Migration):
    initial = True

    dependencies = []

    operations = [
        migrations.RunSQL("CREATE SCHEMA bulkhead_analytics", "DROP SCHEMA bulkhead_analytics"),
        migrations.CreateModel(
            name="Choice",
            fields=[
                (
                    "id",
                    models.BigAutoField(
                        auto_created=True, primary_key=True, serialize=False, verbose_name="ID"
                    ),
                ),
                (
                    "engine",
                    models.CharField(
                        choices=[("postgresql", "PostgreSQL"), ("clickhouse", "ClickHouse")],
                        max_length=10,
                    ),
                ),
                ("reason", models.TextField()),
                ("by", models.CharField(max_length=150)),
                ("at", models.DateTimeField(db_default=django.db.models.functions.datetime.Now())),
            ],
        ),
        migrations.CreateModel(
            name="Flow",
            fields=[
                (
                    "id",
                    models.BigAutoField(
                        auto_created=True, primary_key=True, serialize=False, verbose_name="ID"
                    ),
                ),
                ("arrived", models.BigIntegerField(default=0)),
                ("cleaned_through", models.BigIntegerField(default=0)),
                ("final_before", models.DateField(null=True)),
            ],
        ),
        migrations.CreateModel(
            name="Follower",
            fields=[
                ("name", models.CharField(max_length=63, primary_key=True, serialize=False)),
                ("source", models.TextField()),
                ("mark", models.JSONField(null=True)),
                ("by", models.CharField(max_length=150)),
            ],
        ),
        migrations.CreateModel(
            name="PageDay",
            fields=[
                (
                    "id",
                    models.BigAutoField(
                        auto_created=True, primary_key=True, serialize=False, verbose_name="ID"
                    ),
                ),
                ("day", models.DateField(db_index=True)),
                ("views", models.BigIntegerField(default=0)),
                ("visitors", models.BigIntegerField(default=0)),
                ("helpful", models.BigIntegerField(default=0)),
                ("unhelpful", models.BigIntegerField(default=0)),
                ("slug", models.TextField()),
            ],
            options={
                "abstract": False,
            },
        ),
        migrations.CreateModel(
            name="PageReferrerDay",
            fields=[
                (
                    "id",
                    models.BigAutoField(
                        auto_created=True, primary_key=True, serialize=False, verbose_name="ID"
                    ),
                ),
                ("day", models.DateField(db_index=True)),
                ("views", models.BigIntegerField(default=0)),
                ("visitors", models.BigIntegerField(default=0)),
                ("helpful", models.BigIntegerField(default=0)),
                ("unhelpful", models.BigIntegerField(default=0)),
                ("slug", models.TextField(db_index=True)),
                ("referrer", models.TextField()),
            ],
            options={
                "abstract": False,
            },
        ),
        migrations.CreateModel(
            name="ReferrerDay",
            fields=[
                (
                    "id",
                    models.BigAutoField(
                        auto_created=True, primary_key=True, serialize=False, verbose_name="ID"
                    ),
                ),
                ("day", models.DateField(db_index=True)),
                ("views", models.BigIntegerField(default=0)),
                ("visitors", models.BigIntegerField(default=0)),
                ("helpful", models.BigIntegerField(default=0)),
                ("unhelpful", models.BigIntegerField(default=0)),
                ("referrer", models.TextField()),
            ],
            options={
                "abstract": False,
            },
        ),
        migrations.CreateModel(
            name="Rollup",
            fields=[
                ("name", models.CharField(max_length=63, primary_key=True, serialize=False)),
                ("definition", models.JSONField()),
                ("by", models.CharField(max_length=150)),
                ("target", models.TextField(blank=True)),
                ("cron", models.TextField(blank=True)),
                ("labels", models.JSONField(default=dict)),
                ("horizon", models.DateField(null=True)),
            ],
        ),
        migrations.CreateModel(
            name="SiteDay",
            fields=[
                (
                    "id",
                    models.BigAutoField(
                        auto_created=True, primary_key=True, serialize=False, verbose_name="ID"
                    ),
                ),
                ("day", models.DateField(db_index=True)),
                ("views", models.BigIntegerField(default=0)),
                ("visitors", models.BigIntegerField(default=0)),
                ("helpful", models.BigIntegerField(default=0)),
                ("unhelpful", models.BigIntegerField(default=0)),
            ],
            options={
                "abstract": False,
            },
        ),
        migrations.CreateModel(
            name="SiteHour",
            fields=[
                (
                    "id",
                    models.BigAutoField(
                        auto_created=True, primary_key=True, serialize=False, verbose_name="ID"
                    ),
                ),
                ("day", models.DateField(db_index=True)),
                ("views", models.BigIntegerField(default=0)),
                ("visitors", models.BigIntegerField(default=0)),
                ("helpful", models.BigIntegerField(default=0)),
                ("unhelpful", models.BigIntegerField(default=0)),
                ("hour", models.DateTimeField()),
            ],
            options={
                "abstract": False,
            },
        ),
        migrations.CreateModel(
            name="StaleDay",
            fields=[
                ("day", models.DateField(primary_key=True, serialize=False)),
            ],
        ),
        migrations.CreateModel(
            name="Signal",
            fields=[
                ("id", models.BigIntegerField(primary_key=True, serialize=False)),
                ("occurred_at", models.DateTimeField()),
                ("kind", models.TextField()),
                ("slug", models.TextField()),
                ("visitor", models.BigIntegerField()),
                ("referrer", models.TextField()),
            ],
            options={
                "db_table": '"bulkhead_analytics"."signals"',
                "indexes": [models.Index(fields=["occurred_at"], name="signals_occurred_at")],
            },
        ),
    ]
