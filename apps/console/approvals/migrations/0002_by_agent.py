from django.db import migrations, models


class Migration(migrations.Migration):
    dependencies = [("approvals", "0001_initial")]

    operations = [
        migrations.AddField("request", "by_agent", models.BooleanField(db_default=True)),
        migrations.RunSQL(
            "UPDATE approvals_request SET by_agent = false WHERE asked_by <> 'agent'"
        ),
    ]
