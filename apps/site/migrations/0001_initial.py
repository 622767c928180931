import uuid

import django.db.models.deletion
from django.db import migrations, models

import apps.site.models


class Migration(migrations.Migration):
    initial = True

    dependencies = []

    operations = [
        migrations.CreateModel(
            name="Page",
            fields=[
                ("slug", models.CharField(max_length=200, primary_key=True, serialize=False)),
                ("title", models.TextField()),
                ("description", models.TextField(blank=True)),
                ("body", models.TextField()),
                ("comments", models.BooleanField()),
                ("navigation", models.JSONField(default=list)),
                ("published_at", models.DateTimeField()),
            ],
        ),
        migrations.CreateModel(
            name="Version",
            fields=[
                ("slug", models.CharField(max_length=200, primary_key=True, serialize=False)),
                ("number", models.BigIntegerField()),
            ],
        ),
        migrations.CreateModel(
            name="Site",
            fields=[
                ("id", models.SmallIntegerField(default=1, primary_key=True, serialize=False)),
                ("name", models.CharField(default="Reports", max_length=80)),
                (
                    "mode",
                    models.CharField(
                        choices=[("off", "Off"), ("link", "Share link only"), ("open", "Open")],
                        default="open",
                        max_length=10,
                    ),
                ),
                (
                    "share_key",
                    models.CharField(default=apps.site.models.new_share_key, max_length=32),
                ),
                ("edition", models.UUIDField(default=uuid.uuid4)),
                ("mode_changed_by", models.CharField(blank=True, max_length=150)),
                ("mode_changed_at", models.DateTimeField(null=True)),
            ],
            options={
                "constraints": [
                    models.CheckConstraint(condition=models.Q(("id", 1)), name="site_is_one_row"),
                    models.CheckConstraint(
                        condition=models.Q(("mode__in", ["off", "link", "open"])), name="site_mode"
                    ),
                ],
            },
        ),
        migrations.CreateModel(
            name="Download",
            fields=[
                (
                    "id",
                    models.BigAutoField(
                        auto_created=True, primary_key=True, serialize=False, verbose_name="ID"
                    ),
                ),
                ("name", models.CharField(max_length=100)),
                ("content", models.TextField()),
                (
                    "page",
                    models.ForeignKey(
                        db_index=False,
                        on_delete=django.db.models.deletion.CASCADE,
                        related_name="downloads",
                        to="site.page",
                    ),
                ),
            ],
            options={
                "constraints": [
                    models.UniqueConstraint(fields=("page", "name"), name="site_download_name")
                ],
            },
        ),
    ]
