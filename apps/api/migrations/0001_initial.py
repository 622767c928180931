import django.utils.timezone
from django.db import migrations, models


class Migration(migrations.Migration):
    initial = True

    dependencies = []

    operations = [
        migrations.CreateModel(
            name="IdempotentCall",
            fields=[
                ("key", models.CharField(max_length=64, primary_key=True, serialize=False)),
                ("fingerprint", models.CharField(max_length=64)),
                ("at", models.DateTimeField(db_index=True, default=django.utils.timezone.now)),
                ("change", models.BigIntegerField(blank=True, null=True)),
                ("backend_pid", models.IntegerField(blank=True, null=True)),
                ("sealed_answer", models.TextField(blank=True)),
            ],
        ),
    ]
