from django.db import migrations, models


class Migration(migrations.Migration):
    dependencies = [("bridge", "0001_initial")]

    operations = [
        migrations.AlterModelTable("Entry", "bridge_entry"),
        migrations.AlterModelOptions("Entry", {}),
        migrations.RenameModel("Entry", "Comment"),
        migrations.RenameModel("ApprovedEntry", "ApprovedComment"),
        migrations.AlterModelTable("Signal", "bridge_signal"),
        migrations.RenameModel("Signal", "VisitSignal"),
        migrations.AddField(
            "Comment", "key", models.BigIntegerField(blank=True, null=True, unique=True)
        ),
    ]
