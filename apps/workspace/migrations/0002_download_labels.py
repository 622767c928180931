from django.db import migrations, models


class Migration(migrations.Migration):
    dependencies = [
        ("workspace", "0001_initial"),
    ]

    operations = [
        migrations.AddField(
            model_name="download",
            name="is_withdrawn",
            field=models.BooleanField(db_default=False),
        ),
        migrations.AddField(
            model_name="download",
            name="label",
            field=models.CharField(db_default="unlabelled", max_length=20),
        ),
        migrations.AddField(
            model_name="download",
            name="salt",
            field=models.CharField(blank=True, db_default="", max_length=32),
        ),
        migrations.AddField(
            model_name="download",
            name="sources",
            field=models.JSONField(db_default=[]),
        ),
        migrations.AddField(
            model_name="download",
            name="version",
            field=models.CharField(blank=True, db_default="", max_length=50),
        ),
    ]
