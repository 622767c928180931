from django.db import migrations, models


class Migration(migrations.Migration):
    dependencies = [("publishing", "0001_initial")]

    operations = [
        migrations.AddField(
            model_name="publication",
            name="taken_down",
            field=models.TextField(blank=True, default=""),
            preserve_default=False,
        )
    ]
