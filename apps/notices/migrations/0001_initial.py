import django.db.models.deletion
import django.utils.timezone
from django.db import migrations, models


class Migration(migrations.Migration):
    initial = True

    dependencies = []

    operations = [
        migrations.CreateModel(
            name="Destination",
            fields=[
                (
                    "id",
                    models.BigAutoField(
                        auto_created=True, primary_key=True, serialize=False, verbose_name="ID"
                    ),
                ),
                ("name", models.CharField(max_length=63, unique=True)),
                (
                    "kind",
                    models.CharField(
                        choices=[
                            ("slack", "Slack"),
                            ("teams", "Microsoft Teams"),
                            ("ntfy", "ntfy"),
                            ("webhook", "Webhook"),
                            ("email", "E-mail"),
                        ],
                        max_length=10,
                    ),
                ),
                ("host", models.CharField(max_length=300)),
                ("options", models.JSONField(default=dict)),
                ("table", models.CharField(blank=True, max_length=300)),
                ("table_id", models.BigIntegerField(blank=True, null=True)),
                ("created_by", models.CharField(max_length=150)),
                ("created_at", models.DateTimeField(default=django.utils.timezone.now)),
                ("looked_at", models.DateTimeField(default=django.utils.timezone.now)),
                ("oldest_xid", models.BigIntegerField(default=0)),
                ("due_at", models.DateTimeField(default=django.utils.timezone.now)),
                ("sent_at", models.DateTimeField(blank=True, null=True)),
                ("failures", models.PositiveIntegerField(default=0)),
                ("fault", models.TextField(blank=True)),
            ],
            options={
                "ordering": ["name"],
                "constraints": [
                    models.UniqueConstraint(
                        condition=models.Q(("kind", "email")), fields=("kind",), name="one_mailer"
                    )
                ],
            },
        ),
        migrations.CreateModel(
            name="QueuedMessage",
            fields=[
                (
                    "id",
                    models.BigAutoField(
                        auto_created=True, primary_key=True, serialize=False, verbose_name="ID"
                    ),
                ),
                ("at", models.DateTimeField()),
                ("headline", models.CharField(blank=True, max_length=200)),
                ("link", models.CharField(max_length=2000)),
                ("change", models.BigIntegerField(blank=True, null=True)),
                ("table_id", models.BigIntegerField(blank=True, null=True)),
                ("is_complete", models.BooleanField(default=True)),
                ("failed_reads", models.PositiveIntegerField(default=0)),
                ("sent_at", models.DateTimeField(blank=True, null=True)),
                (
                    "destination",
                    models.ForeignKey(
                        on_delete=django.db.models.deletion.CASCADE,
                        related_name="messages",
                        to="notices.destination",
                    ),
                ),
            ],
            options={
                "indexes": [
                    models.Index(
                        condition=models.Q(("sent_at", None)),
                        fields=["destination", "id"],
                        name="unsent",
                    )
                ],
                "constraints": [
                    models.UniqueConstraint(
                        fields=("destination", "change", "at"), name="queued_once"
                    )
                ],
            },
        ),
    ]
