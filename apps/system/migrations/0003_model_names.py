from django.db import migrations


class Migration(migrations.Migration):
    dependencies = [("system", "0002_connector_without_secret")]

    operations = [
        migrations.SeparateDatabaseAndState(
            state_operations=[
                migrations.RenameModel("Connector", "StoredConnector"),
                migrations.AlterModelTable("StoredConnector", "system_connector"),
                migrations.RenameModel("Entry", "AuditRow"),
                migrations.AlterModelTable("AuditRow", "system_entry"),
            ]
        )
    ]
