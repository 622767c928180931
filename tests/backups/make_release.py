"""Write this release's archive for test_releases.py: `python -m tests.backups.make_release`."""

import os
import shutil
from pathlib import Path

import django

from apps.backups.archive import this_version
from tests.backups import sample

RELEASES = Path(__file__).with_name("releases")


def main():
    os.environ["DJANGO_SETTINGS_MODULE"] = "config.settings.operator"
    django.setup()
    with sample.provisioned() as installation:
        sample.fill(installation)
        with installation.superuser("console_db") as owner:
            owner.execute("UPDATE console_staff SET password = '!'")
        made = installation.run("backup", "create")["path"]
        print(shutil.copyfile(made, RELEASES / f"{this_version()}.zip"))


if __name__ == "__main__":
    main()
