from django.db import migrations


class Migration(migrations.Migration):
    dependencies = [("console", "0002_jobswitch")]
    operations = [migrations.DeleteModel(name="Verification")]
