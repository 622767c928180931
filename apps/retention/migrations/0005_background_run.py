from django.db import migrations, models


class Migration(migrations.Migration):
    dependencies = [("retention", "0004_cleanup_run"), ("console", "0004_run")]
    operations = [
        migrations.AddField(
            "cleanuprun",
            "background_run",
            models.ForeignKey("console.run", models.SET_NULL, null=True, related_name="+"),
        ),
    ]
