"""Every release must restore the backups of those before it."""

import re
from subprocess import check_output
from zipfile import ZipFile

import pytest

from apps.backups.archive import this_version
from apps.stack import programs, services, supervision
from tests.backups import sample
from tests.backups.make_release import RELEASES
from tests.installation import unstarted

each_release = pytest.mark.parametrize("path", sorted(RELEASES.glob("*.zip")), ids=lambda p: p.stem)


def labels_in(installation, table):
    columns = installation.run("table", "describe", table)["columns"]
    return {each["name"]: each["label"] for each in columns}


def test_this_release_has_its_archive():
    assert (RELEASES / f"{this_version()}.zip").exists(), "python -m tests.backups.make_release"


@each_release
def test_an_archive_is_small_and_holds_nothing_of_the_machine_that_made_it(path):
    with ZipFile(path) as archive:
        everything = b"".join(map(archive.read, archive.namelist()))
    assert path.stat().st_size < 200_000
    assert not re.findall(rb"bulkhead-test-|/tmp/|/home/|/root/|pbkdf2_", everything)


@each_release
def test_an_archive_restores_with_its_contents(path):
    with unstarted() as installation:
        pg_config = programs.postgres_folder(installation.home) / "pg_config"
        if pg_config.exists() and b"--with-lz4" not in check_output([pg_config, "--configure"]):
            pytest.skip("the archives need lz4, which this build of PostgreSQL lacks")
        assert installation.run("backup", "restore", path)["version"] == path.stem
        supervision.start(installation.home, [services.POSTGRES])
        sample.assert_intact(installation)
        # Nobody had labelled it. A person had opened `country`, and `company` is no one's name.
        assert labels_in(installation, "crm.leads")["email"] == "confidential"
        customers = labels_in(installation, "crm.customers")
        assert (customers["country"], customers["company"]) == ("public", "internal")
        assert installation.run("backup", "schedule")["cron"] == "0 3 * * *"
