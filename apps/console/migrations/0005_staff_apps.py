from django.db import migrations, models


class Migration(migrations.Migration):
    dependencies = [
        ("console", "0004_run"),
    ]

    operations = [
        migrations.AddField(
            model_name="staff",
            name="apps",
            field=models.JSONField(blank=True, null=True),
        ),
        migrations.AddConstraint(
            model_name="staff",
            constraint=models.CheckConstraint(
                condition=models.Q(
                    ("apps__isnull", True), ("role__in", ["viewer", "member"]), _connector="OR"
                ),
                name="admins_have_every_app",
                violation_error_message="An admin or owner cannot be limited to some apps.",
            ),
        ),
    ]
