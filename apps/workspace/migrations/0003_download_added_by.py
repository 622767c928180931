from django.db import migrations, models


class Migration(migrations.Migration):
    dependencies = [("workspace", "0002_download_labels")]

    operations = [
        migrations.AddField(
            "download", "added_by", models.CharField(db_default="agent", max_length=150)
        )
    ]
