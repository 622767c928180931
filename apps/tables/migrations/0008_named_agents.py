from pathlib import Path

from django.db import migrations


class Migration(migrations.Migration):
    dependencies = [("tables", "0007_import_settings"), ("tokens", "0001_initial")]
    operations = [migrations.RunSQL([Path(__file__).with_suffix(".sql").read_text()])]
