from django.db import migrations


class Migration(migrations.Migration):
    dependencies = [("site", "0001_initial")]

    operations = [
        migrations.SeparateDatabaseAndState(
            state_operations=[
                migrations.AlterModelTable("Page", "site_page"),
                migrations.AlterModelTable("Download", "site_download"),
                migrations.AlterModelTable("Version", "site_version"),
                migrations.RenameModel("Page", "LivePage"),
                migrations.RenameModel("Download", "PageFile"),
                migrations.RenameModel("Version", "SlugVersion"),
            ]
        )
    ]
