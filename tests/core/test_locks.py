import threading

from apps.core.locks import file_lock, try_lock


def test_a_file_lock_makes_a_closed_file_and_keeps_others_waiting(tmp_path):
    entered = threading.Event()

    def enter():
        with file_lock(tmp_path / "lock"):
            entered.set()

    with file_lock(tmp_path / "lock"):
        threading.Thread(target=enter).start()
        assert not entered.wait(0.1)
    assert entered.wait(30)
    assert (tmp_path / "lock").stat().st_mode & 0o077 == 0


def test_locks_within_another_exclude_it_but_not_each_other(db):
    with try_lock("a", within="all") as first, try_lock("b", within="all", seconds=1) as second:
        assert first
        assert second
        with try_lock("a", within="all", seconds=1) as again, try_lock("all") as whole:
            assert not again
            assert not whole
    with try_lock("all") as whole, try_lock("a", within="all") as part:
        assert whole
        assert not part
