import django.db.models.deletion
import django.db.models.functions.text
import django.utils.timezone
from django.conf import settings
from django.db import migrations, models

import apps.core.actors


class Migration(migrations.Migration):
    initial = True

    dependencies = [
        migrations.swappable_dependency(settings.AUTH_USER_MODEL),
    ]

    operations = [
        migrations.CreateModel(
            name="Token",
            fields=[
                (
                    "id",
                    models.BigAutoField(
                        auto_created=True, primary_key=True, serialize=False, verbose_name="ID"
                    ),
                ),
                ("name", models.CharField(max_length=40)),
                ("is_agent", models.BooleanField(default=False)),
                ("apps", models.JSONField(blank=True, null=True)),
                ("read_only", models.BooleanField(default=False)),
                (
                    "unmasked",
                    models.CharField(
                        choices=[
                            (
                                apps.core.actors.Clearance["INTERNAL"],
                                apps.core.actors.Clearance["INTERNAL"],
                            ),
                            (
                                apps.core.actors.Clearance["CONFIDENTIAL"],
                                apps.core.actors.Clearance["CONFIDENTIAL"],
                            ),
                            (
                                apps.core.actors.Clearance["RESTRICTED"],
                                apps.core.actors.Clearance["RESTRICTED"],
                            ),
                        ],
                        max_length=12,
                    ),
                ),
                ("digest", models.CharField(max_length=64, unique=True)),
                ("created_by", models.CharField(max_length=150)),
                ("created_at", models.DateTimeField(default=django.utils.timezone.now)),
                ("expires_at", models.DateTimeField(blank=True, null=True)),
                ("revoked_at", models.DateTimeField(blank=True, null=True)),
                ("last_used_at", models.DateTimeField(blank=True, null=True)),
                (
                    "owner",
                    models.ForeignKey(
                        blank=True,
                        null=True,
                        on_delete=django.db.models.deletion.PROTECT,
                        related_name="tokens",
                        to=settings.AUTH_USER_MODEL,
                    ),
                ),
            ],
            options={
                "ordering": ["name"],
                "constraints": [
                    models.UniqueConstraint(
                        django.db.models.functions.text.Lower("name"),
                        name="token_name_ignoring_case",
                    )
                ],
            },
        ),
    ]
