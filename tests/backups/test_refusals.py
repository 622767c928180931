import pytest

from apps.backups import actions, archive, records
from apps.core.actors import OPERATOR
from apps.core.errors import Refusal
from apps.core.home import Home
from apps.core.progress import silent
from tests.backups.make_release import RELEASES
from tests.installation import open_folder, unstarted

GOOD = max(RELEASES.glob("*.zip"))


def flipped(content, place):
    changed = bytearray(content)
    changed[place] ^= 1
    return changed


@pytest.mark.parametrize(
    ("damage", "message"),
    [
        (lambda good: flipped(good, 11), "is damaged"),
        (lambda good: flipped(good, len(good) // 2), "is damaged"),
        (lambda good: flipped(good, -70), "is damaged"),
        (lambda good: flipped(good, -1), "is damaged"),
        (lambda good: good[:-1], "is damaged"),
        (lambda good: good[:20], "is damaged"),
        (lambda good: good + b"\n", "is damaged"),
        (lambda good: b"", "is not a backup"),
        (lambda good: b"id,name\n1,Ana\n", "is not a backup"),
    ],
)
def test_a_damaged_archive_is_refused_before_anything_is_made(damage, message):
    with open_folder() as folder:
        (folder / "backup.zip").write_bytes(damage(GOOD.read_bytes()))
        with pytest.raises(Refusal, match=message):
            actions.restore_installation(
                folder / "backup.zip", by=OPERATOR, home=Home(folder / "new")
            )
        assert not (folder / "new").exists()


def test_an_archive_from_a_newer_release_is_refused_whatever_else_it_holds(tmp_path):
    with archive.writing(tmp_path / "next.zip", silent) as writer:
        writer.write(archive.MANIFEST, '{"version": "99.0", "postgres": 15, "tables": "elsewhere"}')
    with unstarted() as installation:
        assert "Install 99.0 or later" in installation.refusal(
            "backup", "restore", tmp_path / "next.zip"
        )
        assert not installation.root.exists()


def test_nothing_is_restored_over_an_installation(home):
    with pytest.raises(Refusal, match="never restored over"):
        actions.restore_installation(GOOD, by=OPERATOR, home=home)


def test_what_a_killed_restore_left_cannot_be_started():
    with unstarted() as installation:
        installation.root.mkdir()
        installation.home.config_file.write_text(installation.home.config.as_yaml())
        (installation.root / ".restoring").write_text("1")
        assert "has not finished" in installation.refusal("provision")


def test_no_file_is_written_over(back_up, tmp_path):
    (tmp_path / "taken").write_text("mine")
    with pytest.raises(Refusal, match="exists already"):
        back_up(file=tmp_path / "taken")
    assert (tmp_path / "taken").read_text() == "mine"


def test_an_archive_cannot_go_where_the_agent_is(back_up, home):
    with pytest.raises(Refusal, match="holds all internal data"):
        back_up(file=home.workspace / "downloads" / "backup.zip")


@pytest.mark.parametrize("words", [["create"], ["schedule", "daily"]])
def test_the_agent_may_not_use_backups(cli, words):
    assert "The agent may not" in cli.refusal("--as", "agent", "backup", *words)


def test_a_backup_stops_before_it_fills_the_disk_that_postgres_needs(home, back_up, monkeypatch):
    monkeypatch.setattr(actions, "MIN_RESERVE_BYTES", 2**60)
    with pytest.raises(Refusal, match="which PostgreSQL needs"):
        back_up()
    assert [path.name for path in records.archive_folder(home).iterdir()] == [".lock"]
