import sqlite3
from contextlib import ExitStack, closing
from itertools import pairwise

import pytest

from apps.core.errors import Refusal
from apps.store import Address, StorageProvider, actions, open_store
from apps.store.backends.memory import MemoryBackend

VALUES = {"sessions:a": "😀", "audit:a/b": "", "other": "x" * 20_000}


def holding(values):
    store = open_store("memory://")
    store.set_many(values)
    return store


def test_data_survives_a_trip_through_every_backend(new_url, s3):
    with ExitStack() as stack:
        urls = map(new_url, ["sqlite", "s3", "postgresql", "console_db", "memory"])
        stores = [holding(VALUES), *(stack.enter_context(open_store(url)) for url in urls)]
        (result,) = {actions.copy(source, target) for source, target in pairwise(stores)}
        assert (result.keys, result.bytes) == (3, 20_004)
        assert all(dict(store.items()) == VALUES for store in stores)


def test_conflict_in_a_late_batch_is_refused_before_any_write():
    source = holding({f"{number:04}": "new" for number in range(1200)})
    target = holding({"1199": "theirs", "own": "kept"})
    with pytest.raises(Refusal, match="another value for 1199"):
        actions.copy(source, target)
    assert target.list() == ["1199", "own"]
    assert actions.copy(source, target, overwrite=True) == actions.copy(source, target)
    assert dict(target.items()) == dict(source.items()) | {"own": "kept"}


def test_entry_that_no_store_takes_is_named_and_nothing_is_copied(tmp_path):
    target = holding({})
    with open_store(f"sqlite:///{tmp_path}/old.db") as source:
        source.set("a", "fine")
        with closing(sqlite3.connect(tmp_path / "old.db")) as database, database:
            database.execute("INSERT INTO kv VALUES ('z', ?)", ["a\0b"])
        with pytest.raises(Refusal, match=r"'z' cannot be copied.*NUL"):
            actions.copy(source, target)
    assert target.list() == []


def test_target_that_alters_a_value_is_caught():
    class Truncating(MemoryBackend):
        def put(self, key, value):
            super().put(key, value[:100])

    with pytest.raises(Refusal, match="differ at other"):
        actions.copy(holding(VALUES), StorageProvider(Truncating(Address("memory://"))))
