"""The store against its bare drivers and diskcache, and listing among few and many keys.

python -m tests.benchmarks.store
"""

import getpass
import os
import random
import sqlite3
import time
from contextlib import closing, contextmanager
from statistics import median
from urllib.parse import quote

import diskcache
import django
import psycopg
from django.db import connections

from apps.core import postgres
from apps.core.home import Home
from apps.core.surfaces import Database, Role
from apps.stack import lifecycle, provisioning, supervision
from apps.stack.services import POSTGRES
from apps.store import open_store
from tests.installation import open_folder

ROUNDS = 31
VALUE = '{"at":"2026-01-01T00:00:00Z","text":"%s"}' % ("x" * 200)
KEYS = [f"sessions:{number:07}" for number in range(10_000)]


class Bare:
    """The driver at its quickest: one cursor, prepared statements, a commit for each write."""

    def __init__(self, connection, table, mark):
        self.cursor = connection.cursor()
        self.select = f"SELECT value FROM {table} WHERE key = {mark}"
        self.upsert = (
            f"INSERT INTO {table} (key, value) VALUES ({mark}, {mark}) "
            "ON CONFLICT (key) DO UPDATE SET value = excluded.value"
        )

    def get(self, key):
        row = self.cursor.execute(self.select, (key,)).fetchone()
        return row[0] if row else None

    def set(self, key, value):
        self.cursor.execute(self.upsert, (key, value))


def rounds(subjects, work):
    """Each subject's seconds in each round. They take turns, in a new order every time."""
    times, chance = {name: [] for name in subjects}, random.Random(1)
    for _ in range(ROUNDS):
        for name in chance.sample(list(subjects), len(subjects)):
            start = time.perf_counter()
            work(subjects[name], chance)
            times[name].append(time.perf_counter() - start)
    return times


def ratio(times, above, below):
    return median(a / b for a, b in zip(times[above], times[below], strict=True))


def against_bare(title, subjects, calls):
    def get(subject, chance):
        for key in chance.choices(KEYS, k=calls):
            subject.get(key)

    def set_(subject, chance):
        # SQLite skips a write that changes nothing.
        value = f"{chance.random():.9f}{VALUE}"
        for key in chance.choices(KEYS, k=calls):
            subject.set(key, value)

    for verb, work in (("get", get), ("set", set_)):
        times = rounds(subjects, work)
        rates = {name: f"{calls / median(each):,.0f}/s" for name, each in times.items()}
        cache = f" (diskcache {rates['diskcache']})" if "diskcache" in rates else ""
        figures = f"{rates['store']} | {rates['bare']}{cache} | {ratio(times, 'bare', 'store'):.2f}"
        yield f"| {title} `{verb}`, against the bare driver | {figures} | at least 0.7 |"


def listing(title, few, many):
    def work(subject, chance):
        store, count = subject
        for _ in range(100):
            assert len(store.list(f"sessions:{chance.randrange(count // 100):05}")) == 100

    for start in range(0, 1_000_000, 50_000):
        many.set_many({f"sessions:{number:07}": VALUE for number in range(start, start + 50_000)})
    times = rounds({"few": (few, len(KEYS)), "many": (many, 1_000_000)}, work)
    spent = " | ".join(f"{median(times[name]) * 1e4:,.0f} µs" for name in ("many", "few"))
    figures = f"{spent} | {ratio(times, 'many', 'few'):.2f}"
    yield f"| {title}, listing 100 keys of 1M, against 10,000 | {figures} | at most 2 |"


def filled(url):
    store = open_store(url)
    store.set_many(dict.fromkeys(KEYS, VALUE))
    return store


def on_sqlite(folder):
    filled(f"sqlite:///{folder}/bare.db").close()
    with (
        filled(f"sqlite:///{folder}/few.db") as store,
        open_store(f"sqlite:///{folder}/many.db") as many,
        closing(sqlite3.connect(folder / "bare.db", isolation_level=None)) as connection,
        # Its defaults are the store's too: WAL, with synchronous = NORMAL.
        diskcache.Cache(folder / "cache", eviction_policy="none") as cache,
    ):
        connection.execute("PRAGMA synchronous = NORMAL")
        with cache.transact():
            for key in KEYS:
                cache.set(key, VALUE)
        subjects = {"store": store, "bare": Bare(connection, "kv", "?"), "diskcache": cache}
        yield from against_bare("SQLite", subjects, 2000)
        yield from listing("SQLite", store, many)


def on_postgresql(home):
    server = f"postgresql://{Role.OWNER}@{quote(str(home.socket_dir), safe='')}/postgres"
    with psycopg.connect(server, autocommit=True) as connection:
        connection.execute("CREATE SCHEMA few; CREATE SCHEMA many; CREATE SCHEMA bare")
        url = f"{server}?options=-csearch_path%3D"
        filled(url + "bare").close()
        with filled(url + "few") as store, open_store(url + "many") as many:
            subjects = {"store": store, "bare": Bare(connection, "bare.store_entry", "%s")}
            yield from against_bare("PostgreSQL", subjects, 200)
            yield from listing("PostgreSQL", store, many)


def in_the_installation(home):
    """With the namespaces' rules and the search for credentials, on Django's connection."""
    django.setup()
    from apps.store import installation

    store = installation.current()
    store.set_many(dict.fromkeys(KEYS, VALUE))
    with postgres.connect(home, Database.CONSOLE, Role.CONSOLE) as connection:
        subjects = {"store": store, "bare": Bare(connection, "store_entry", "%s")}
        yield from against_bare("console_db", subjects, 200)
    connections.close_all()


@contextmanager
def cluster(root):
    """An installation's own PostgreSQL, which syncs every commit."""
    os.environ.update(BULKHEAD_HOME=str(root), DJANGO_SETTINGS_MODULE="config.settings.console")
    home = lifecycle.create(root, Home(root).config)
    try:
        provisioning.provision(home)
        with (home.pg_data / "pg_ident.conf").open("a") as file:
            file.write(f'bulkhead "{getpass.getuser()}" {Role.CONSOLE}\n')
        supervision.reload(home, POSTGRES)
        yield home
    finally:
        supervision.stop(home)


def main():
    with open_folder() as folder:
        rows = list(on_sqlite(folder))
        with cluster(folder / "home") as home:
            rows += on_postgresql(home)
            rows += in_the_installation(home)
    print("| The store | Measured | Baseline | Ratio | Target |\n|---|---|---|---|---|")
    print("\n".join(rows))


if __name__ == "__main__":
    main()
