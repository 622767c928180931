from datetime import UTC, datetime
from itertools import count
from pathlib import Path
from types import SimpleNamespace
from zipfile import ZipFile

import pytest

from apps.backups import actions, records
from apps.backups.records import BackupReason, BackupRecord
from apps.backups.sections import BACKUP_SECTIONS, BackupSection
from apps.core.actors import OPERATOR
from apps.core.errors import Refusal


def old_backup(home, path, day):
    path.write_text("an old backup")
    made = datetime(2020, 1, day, tzinfo=UTC)
    counts = {"bytes": 1, "tables": 1, "rows": 1}
    records.save(
        home,
        BackupRecord(path=path, created_at=made, reason=BackupReason.SCHEDULE, notes=[], **counts),
    )


def test_old_backups_are_thinned_out_and_no_other_file_is_deleted(cli, home, tmp_path):
    for day in range(1, 14):
        old_backup(home, records.archive_folder(home) / f"{day}.zip", day)
        old_backup(home, tmp_path / f"elsewhere-{day}.zip", day)
    (records.archive_folder(home) / "mine.zip").write_text("not made by Bulkhead")
    cli.run("backup", "pin", "2.zip")
    actions.pin_backup(records.archive_folder(home) / "3.zip", True, by=OPERATOR, home=home)
    actions.pin_backup(records.archive_folder(home) / "3.zip", False, by=OPERATOR, home=home)

    newest = actions.create_backup(by=OPERATOR, home=home).path

    kept = {path.stem for path in records.archive_folder(home).glob("*.zip")}
    assert kept == {newest.stem, "mine", "2", *map(str, range(5, 14))}
    assert len(list(tmp_path.iterdir())) == 13
    listed = cli.run("backup", "list")["backups"]
    assert listed[0]["path"] == str(newest)
    assert [Path(each["path"]).stem for each in listed if each["pinned"]] == ["2"]


def test_the_backup_before_an_upgrade_is_pinned_and_names_the_version_of_the_data(home):
    entry = actions.before_upgrade(home, "0.0.9")
    assert records.load(home)[0].pinned
    with ZipFile(entry.path) as archive:
        assert b'"version": "0.0.9"' in archive.read("manifest.json")


class FullDisk(BackupSection):
    title, before_databases = "something large", True

    def save(self, home, archive):
        Path("/dev/full").write_text("x")


def test_a_failed_backup_leaves_no_file_and_says_why(back_up, home, monkeypatch):
    monkeypatch.setattr(BACKUP_SECTIONS, "paths", [f"{__name__}.FullDisk"])
    with pytest.raises(Refusal, match="No space left"):
        back_up()
    assert [path.name for path in records.archive_folder(home).iterdir()] == [".lock"]
    assert records.load(home) == []


def test_a_backup_stops_before_it_fills_the_disk_and_deletes_no_other(back_up, home, monkeypatch):
    earlier, free = back_up(), count(2**30, -(2**27))
    monkeypatch.setattr("shutil.disk_usage", lambda path: SimpleNamespace(free=next(free)))
    with pytest.raises(Refusal, match="would leave less than 512 MB free"):
        back_up()
    assert {path.name for path in records.archive_folder(home).iterdir()} == {".lock", earlier.name}
