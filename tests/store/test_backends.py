"""What is particular to one backend, and to opening one."""

import sqlite3
import subprocess
import sys
import tracemalloc
from contextlib import closing
from textwrap import dedent

import pytest

from apps.core import postgres
from apps.core.surfaces import Role
from apps.store import Unavailable, open_store
from tests.installation import ROOT

TRIGGERFISH = "CREATE TABLE kv (key TEXT PRIMARY KEY, value TEXT NOT NULL)"


def test_store_alone_is_sqlite_in_wal_mode_and_loads_no_django(tmp_path):
    code = """
        import sys
        from apps.store import open_store
        open_store().set("sessions:a", "text")
        assert not {"django", "psycopg", "boto3"} & sys.modules.keys()
    """
    command = [sys.executable, "-c", dedent(code)]
    subprocess.run(command, cwd=ROOT, env={"HOME": str(tmp_path)}, check=True)
    file = tmp_path / ".local/share/bulkhead-store/store.db"
    assert file.stat().st_mode & 0o777 == 0o600
    with closing(sqlite3.connect(file)) as database:
        assert database.execute("PRAGMA journal_mode").fetchall() == [("wal",)]
        assert database.execute("SELECT * FROM kv").fetchall() == [("sessions:a", "text")]


def test_triggerfish_database_is_shared_and_left_as_it_was(tmp_path):
    file = tmp_path / "my data?#%20.db"
    with closing(sqlite3.connect(file, isolation_level=None)) as theirs:
        theirs.executescript(f"{TRIGGERFISH}; CREATE TABLE other (a); PRAGMA user_version = 7")
        theirs.execute("INSERT INTO kv VALUES ('sessions:old', '{\"taint\":\"PUBLIC\"}')")
        schema = theirs.execute("SELECT * FROM sqlite_schema").fetchall()
        with open_store(f"sqlite:///{file}") as store:
            assert store.get("sessions:old") == '{"taint":"PUBLIC"}'
            store.set("sessions:new", "😀")
            theirs.execute("INSERT OR REPLACE INTO kv VALUES ('sessions:old', 'changed')")
            assert store.get("sessions:old") == "changed"
        query = "SELECT value, typeof(value) FROM kv WHERE key LIKE 'sessions:%' ORDER BY key"
        assert theirs.execute(query).fetchall() == [("😀", "text"), ("changed", "text")]
        assert theirs.execute("SELECT * FROM sqlite_schema").fetchall() == schema
        assert theirs.execute("PRAGMA user_version").fetchone() == (7,)


def test_file_that_is_no_store_is_refused_and_untouched(tmp_path):
    (tmp_path / "text").write_text("Not a database. " * 100)
    with closing(sqlite3.connect(tmp_path / "other")) as other:
        other.execute("CREATE TABLE kv (name, data)")
    for file in tmp_path.iterdir():
        before = file.read_bytes()
        with pytest.raises(Unavailable, match=file.name):
            open_store(f"sqlite:///{file}")
        assert file.read_bytes() == before


def test_reading_makes_no_store_of_another_programs_database(tmp_path):
    with closing(sqlite3.connect(file := tmp_path / "theirs.db")) as theirs:
        theirs.execute("CREATE TABLE people (name)")
    before = file.read_bytes()

    with pytest.raises(Unavailable, match="no such table: kv"):
        open_store(f"sqlite:///{file}", create=False)

    assert file.read_bytes() == before


def test_postgresql_store_comes_back_after_losing_its_connection(new_url, django_db_setup):
    with open_store(new_url("postgresql") + "&application_name=dropped") as store:
        store.set("a", "1")
        with postgres.connect(django_db_setup, "postgres", Role.OWNER) as owner:
            owner.execute(
                "SELECT pg_terminate_backend(pid, 60000) FROM pg_stat_activity "
                "WHERE application_name = 'dropped'"
            )
        with pytest.raises(Unavailable):
            store.get("a")
        assert store.get("a") == "1"


@pytest.mark.parametrize("backend", ["sqlite", "postgresql"])
def test_iteration_never_holds_many_large_values(new_url, backend):
    with open_store(new_url(backend)) as store:
        store.set_many({f"exec:{number}": "x" * 100_000 for number in range(100)})

        def peak():
            tracemalloc.start()
            total = sum(len(value) for _, value in store.items())
            most = tracemalloc.get_traced_memory()[1]
            tracemalloc.stop()
            assert total == 10_000_000
            return most

        # Measuring coverage allocates too, whenever it rewrites code that has become hot.
        assert any(peak() < 1_000_000 for _ in range(10))


def test_package_plugs_in_a_backend_by_entry_point(tmp_path, monkeypatch):
    (tmp_path / "shelf_store.py").write_text(
        dedent("""
            from apps.store import Backend

            class Shelf(Backend):
                def __init__(self, address): self.held = address.options("greeting")
                def get(self, key): return self.held.get(key)
                def put(self, key, value): self.held[key] = value
                def delete(self, key): self.held.pop(key, None)
                def swap(self, key, expected, value): raise NotImplementedError
                def keys(self, prefix, after, limit):
                    found = (k for k in self.held if k.startswith(prefix) and k > after)
                    return sorted(found)[:limit]
        """)
    )
    (info := tmp_path / "shelf_store-1.dist-info").mkdir()
    (info / "METADATA").write_text("Name: shelf-store\nVersion: 1\n")
    (info / "entry_points.txt").write_text("[bulkhead.store]\nshelf = shelf_store:Shelf\n")
    monkeypatch.syspath_prepend(tmp_path)
    with open_store("shelf://?greeting=hello") as store:
        store.set_many({"a": "1"})
        assert (list(store.items()), store.usage()) == ([("a", "1"), ("greeting", "hello")], (2, 6))
    with pytest.raises(Unavailable, match="shelf://"):
        open_store("shelve://")
