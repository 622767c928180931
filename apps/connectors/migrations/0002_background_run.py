from django.db import migrations, models


class Migration(migrations.Migration):
    dependencies = [("connectors", "0001_initial"), ("console", "0004_run")]
    operations = [
        migrations.AddField(
            "syncrun",
            "background_run",
            models.ForeignKey("console.run", models.SET_NULL, null=True, related_name="+"),
        ),
    ]
