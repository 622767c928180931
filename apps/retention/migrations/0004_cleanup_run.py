from django.db import migrations, models


class Migration(migrations.Migration):
    dependencies = [("retention", "0003_bind_policies")]

    operations = [
        migrations.AlterModelTable("run", "retention_run"),
        migrations.RenameModel("Run", "CleanupRun"),
        migrations.AddField("cleanuprun", "limit", models.JSONField(blank=True, null=True)),
    ]
