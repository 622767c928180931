import django.db.models.functions.datetime
from django.db import migrations, models

# The barrier keeps a caller's own conditions from being tried on rows that are not approved.
APPROVED_ENTRIES = """
    CREATE VIEW bridge_approved_entry WITH (security_barrier) AS
    SELECT id, slug, author, body, created_at, queued_by <> '' AS by_staff
    FROM bridge_entry
    WHERE status = 'approved'
"""


class Migration(migrations.Migration):
    initial = True

    dependencies = []

    operations = [
        migrations.CreateModel(
            name="ApprovedEntry",
            fields=[
                (
                    "id",
                    models.BigAutoField(
                        auto_created=True, primary_key=True, serialize=False, verbose_name="ID"
                    ),
                ),
                ("slug", models.CharField(max_length=200)),
                ("author", models.CharField(max_length=80)),
                ("body", models.CharField(max_length=4000)),
                ("created_at", models.DateTimeField()),
                ("by_staff", models.BooleanField()),
            ],
            options={
                "db_table": "bridge_approved_entry",
                "managed": False,
            },
        ),
        migrations.CreateModel(
            name="Entry",
            fields=[
                (
                    "id",
                    models.BigAutoField(
                        auto_created=True, primary_key=True, serialize=False, verbose_name="ID"
                    ),
                ),
                ("slug", models.CharField(max_length=200, verbose_name="page")),
                ("author", models.CharField(blank=True, max_length=80)),
                ("email", models.EmailField(blank=True, max_length=254, verbose_name="e-mail")),
                ("body", models.CharField(max_length=4000, verbose_name="comment")),
                (
                    "status",
                    models.CharField(
                        choices=[
                            ("pending", "Pending"),
                            ("approved", "Approved"),
                            ("rejected", "Rejected"),
                        ],
                        db_default="pending",
                        max_length=10,
                    ),
                ),
                (
                    "created_at",
                    models.DateTimeField(
                        db_default=django.db.models.functions.datetime.Now(),
                        verbose_name="received",
                    ),
                ),
                ("queued_by", models.CharField(blank=True, db_default="", max_length=150)),
                ("decided_by", models.CharField(blank=True, db_default="", max_length=150)),
                ("decided_at", models.DateTimeField(blank=True, null=True)),
            ],
            options={
                "verbose_name": "comment",
                "indexes": [
                    models.Index(fields=["status", "slug", "id"], name="bridge_entry_thread")
                ],
                "constraints": [
                    models.CheckConstraint(
                        condition=models.Q(("status__in", ["pending", "approved", "rejected"])),
                        name="bridge_entry_status",
                    )
                ],
            },
        ),
        migrations.CreateModel(
            name="Signal",
            fields=[
                (
                    "id",
                    models.BigAutoField(
                        auto_created=True, primary_key=True, serialize=False, verbose_name="ID"
                    ),
                ),
                ("key", models.UUIDField(unique=True)),
                ("occurred_at", models.DateTimeField(db_index=True)),
                (
                    "kind",
                    models.CharField(
                        choices=[
                            ("view", "View"),
                            ("helpful", "Helpful"),
                            ("unhelpful", "Unhelpful"),
                        ],
                        max_length=10,
                    ),
                ),
                ("slug", models.CharField(max_length=200)),
                ("visitor", models.BigIntegerField()),
                ("referrer", models.CharField(blank=True, max_length=253)),
            ],
            options={
                "constraints": [
                    models.CheckConstraint(
                        condition=models.Q(("kind__in", ["view", "helpful", "unhelpful"])),
                        name="bridge_signal_kind",
                    )
                ],
            },
        ),
        migrations.RunSQL(APPROVED_ENTRIES, "DROP VIEW bridge_approved_entry"),
    ]
