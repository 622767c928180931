from django.db import migrations, models


class Migration(migrations.Migration):
    dependencies = [("console", "0005_staff_apps")]

    operations = [migrations.AddField("run", "apps", models.JSONField(blank=True, null=True))]
