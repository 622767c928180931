from django.db import migrations, models


class Migration(migrations.Migration):
    dependencies = [("approvals", "0003_check")]

    operations = [migrations.AddField("request", "apps", models.JSONField(blank=True, null=True))]
