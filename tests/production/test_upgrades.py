"""What goes wrong in an upgrade. test_deployed.py has one that goes well."""

from unittest.mock import Mock

import pytest

from apps.core.errors import Refusal
from apps.core.progress import silent
from apps.stack import lifecycle, provisioning, releases, supervision


@pytest.fixture
def data_from(db, settings):
    file = releases.file(settings.HOME)
    before = file.read_text()
    yield lambda **fields: file.write_text(
        releases.of_code().model_copy(update=fields).model_dump_json()
    )
    file.write_text(before)


def test_data_from_a_newer_version_is_refused_before_anything_changes(data_from, cli):
    data_from(version="99.0")
    before = cli.home.config
    assert "from a newer Bulkhead (99.0)" in cli.refusal("up", "-d", "--site-port", 1025)
    assert cli.home.config == before


def test_data_with_an_unknown_migration_is_newer_too(data_from, settings):
    data_from(migrations=["tables/migrations/0099_later"])
    with pytest.raises(Refusal, match="lacks the migration tables/migrations/0099_later"):
        releases.refuse_newer_data(settings.HOME)


def test_nothing_is_migrated_without_a_backup(data_from, settings, monkeypatch):
    data_from(version="0.0.1")
    monkeypatch.setattr(releases.BACKUP_BEFORE_UPGRADE, "paths", [f"{__name__}.fail_to_back_up"])
    with (
        pytest.raises(Refusal, match="The disk is full"),
        releases.upgrading(settings.HOME, silent),
    ):
        pytest.fail("It went on.")
    assert releases.upgrade_is_due(settings.HOME)


def fail_to_back_up(home, version, progress):
    raise Refusal("The disk is full.")


def test_no_server_that_made_the_backup_runs_on_with_the_old_releases_files(
    data_from, settings, monkeypatch
):
    data_from(version="0.0.1")
    steps = Mock(**{"back_up.return_value.path": "/a.zip", "provision.side_effect": Refusal("No.")})
    monkeypatch.setattr(releases, "BACKUP_BEFORE_UPGRADE", [steps.back_up])
    monkeypatch.setattr(supervision, "stop", steps.stop)
    monkeypatch.setattr(provisioning, "provision", steps.provision)
    with pytest.raises(Refusal, match="not finished"):
        lifecycle.provision(settings.HOME)
    assert [name for name, *_ in steps.mock_calls] == ["stop", "back_up", "stop", "provision"]


def test_a_failed_upgrade_names_its_backup_and_is_taken_up_again(data_from, settings):
    home = settings.HOME
    data_from(version="0.0.1")
    with pytest.raises(Refusal) as failure, releases.upgrading(home, silent) as first:
        raise Refusal("Migrating failed.")
    try:
        assert f"back to 0.0.1 by restoring {first.backup}" in str(failure.value)
        with releases.upgrading(home, silent) as second:
            assert second == first
        # Only PostgreSQL runs here, so `verify` fails.
        with pytest.raises(Refusal, match="nginx is not running"):
            releases.finish_upgrade(home, second, silent)
        assert releases.of_data(home).upgrade == first
    finally:
        first.backup.unlink()
