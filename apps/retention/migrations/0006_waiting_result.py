from django.db import migrations, models

RESULTS = [
    ("waiting", "Waiting"),
    ("running", "Running"),
    ("deleted", "Deleted"),
    ("nothing to do", "Nothing"),
    ("held", "Held"),
    ("failed", "Failed"),
]


class Migration(migrations.Migration):
    dependencies = [("retention", "0005_background_run")]
    operations = [
        migrations.AlterField(
            "cleanuprun",
            "result",
            models.CharField(choices=RESULTS, default="waiting", max_length=20),
        ),
    ]
