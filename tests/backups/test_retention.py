from datetime import UTC, datetime, timedelta
from pathlib import Path

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from apps.backups import retention
from apps.backups.archive import BackedUpTrash, MissingSection
from apps.backups.records import BackupReason, BackupRecord

START = datetime(2026, 1, 1, 3, tzinfo=UTC)
WORSE = {
    "failed": {"problems": ["It differs."]},
    "unchecked": {"checked_at": None},
    "partial": {"missing": [MissingSection(section="ClickHouse", reason="It is down.")]},
}


def backup(day, holding=(), **changes):
    made = START + timedelta(days=day)
    trash = [
        BackedUpTrash(id=each, app="crm", name="t", is_copy=False, at=START) for each in holding
    ]
    usual = {"reason": BackupReason.SCHEDULE, "bytes": 1, "tables": 1, "rows": 1, "notes": []}
    usual |= {"checked_at": made, "trash": trash}
    return BackupRecord(path=Path(f"{day}.zip"), created_at=made, **usual | changes)


def after(backups, kept=(), room=10**9):
    """What is left when each is made in turn."""
    for each in backups:
        kept = retention.fit(retention.select([each, *kept]), room)
    return kept


@pytest.mark.parametrize(("a_day", "most"), [(1, 16), (8, 23), (1 / 7, 10)])
def test_backups_always_reach_back_a_month_and_stay_few(a_day, most):
    kept = []
    for number in range(int(90 * a_day)):
        kept = after([backup(number / a_day)], kept)
        assert kept[0].created_at - kept[-1].created_at >= timedelta(min(number / a_day, 31))
        assert len(kept) <= most
    assert kept[0].created_at - kept[-1].created_at < timedelta(days=64)


@pytest.mark.parametrize("room", [10**9, 16])
@pytest.mark.parametrize("kind", ["failed", "unchecked"])
def test_no_number_of_worse_backups_pushes_out_a_good_one(kind, room):
    good = after(map(backup, range(50)))
    kept = after((backup(day, **WORSE[kind]) for day in range(50, 120)), good, room)
    assert [each for each in kept if each.passed] == good
    assert kept[0].path.stem == "119"
    assert len(kept) <= 32


@pytest.mark.parametrize("room", [10**9, 1])
def test_the_last_whole_backup_outlasts_partial_ones(room):
    whole = [backup(1, checked_at=None), backup(0)]
    kept = after((backup(day, **WORSE["partial"]) for day in range(2, 70)), whole, room)
    assert kept[-2:] == whole


@settings(max_examples=25)
@given(dropped=st.integers(0, 13), held_for=st.integers(1, 7), room=st.sampled_from([1, 5, 99]))
def test_a_table_that_left_the_trash_stays_in_a_backup_for_a_month(dropped, held_for, room):
    days = range(dropped + 31)
    kept = after((backup(day, [1] * (0 <= day - dropped < held_for)) for day in days), room=room)
    assert any(each.trash for each in kept)


def test_on_a_small_disk_the_newest_the_oldest_and_the_pinned_stay():
    all_ = after([backup(0), backup(1, pinned=True), *map(backup, range(2, 30))])
    assert [each.path.stem for each in retention.fit(all_, 1)] == ["29", "1", "0"]
    assert [each.path.stem for each in retention.fit(all_, 5)] == ["29", "25", "18", "1", "0"]
