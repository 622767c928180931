"""Removing 1M of 2M rows with undo, beside one plain DELETE and Django's QuerySet.delete()."""

import os
import random
import subprocess
import sys
import threading
import time
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager
from statistics import median

from tests.benchmarks.tables import measured
from tests.installation import running

ROUNDS = 3
#: The first half of the rows are old.
FILL = """
    CREATE SCHEMA IF NOT EXISTS bench;
    CREATE TABLE {table} (id bigint, at timestamptz, kind text, score int, note text);
    INSERT INTO {table}
    SELECT n, now() - CASE WHEN n <= {rows} / 2 THEN 200 ELSE 2 END * interval '1 day'
                    + n * interval '10 ms', 'kind ' || n % 7, n % 100, md5(n::text)
    FROM generate_series(1, {rows}) n;
    ALTER TABLE {table} ADD PRIMARY KEY (id)
"""


def fill(stack, database, table, rows=2_000_000):
    with stack.superuser(database) as connection:
        connection.execute("SET ROLE bulkhead_apps" if database == "console_db" else "RESET ROLE")
        connection.execute(FILL.format(table=table, rows=rows))
        connection.execute("RESET ROLE")
        connection.execute(f"VACUUM ANALYZE {table}")
        connection.execute("CHECKPOINT")


@contextmanager
def writer(stack, database, table):
    """Updates a doomed row every 5 ms, and notes how long each update took."""
    waits, stop, chance = [], threading.Event(), random.Random(1)

    statement = f"UPDATE {table} SET score = 0 WHERE id = %s"

    def write(connection):
        while not stop.wait(0.005):
            start = time.perf_counter()
            connection.execute(statement, [chance.randint(1, 1_000_000)])
            waits.append(time.perf_counter() - start)

    with stack.superuser(database) as connection, ThreadPoolExecutor(1) as pool:
        connection.execute("SET synchronous_commit = off")
        connection.execute(statement, [1])
        writing = pool.submit(write, connection)
        try:
            yield waits
        finally:
            stop.set()
            writing.result()


def plain_delete(stack):
    """In a database with no guard."""
    fill(stack, "postgres", "bench.runs")
    with stack.superuser("postgres") as connection:
        with writer(stack, "postgres", "bench.runs") as waits:
            start = time.perf_counter()
            connection.execute("DELETE FROM bench.runs WHERE at < now() - interval '90 days'")
            seconds = time.perf_counter() - start
        connection.execute("DROP TABLE bench.runs")
    return seconds, max(waits)


def cleanup(stack, table, rows=2_000_000):
    fill(stack, "console_db", table, rows)
    policy = stack.run("cleanup", "add", f"delete rows from {table} older than 90 days")["id"]
    with writer(stack, "console_db", table) as waits:
        seconds, memory = measured(stack, "cleanup", "run", policy)
    assert stack.run("cleanup", "history", policy)["runs"][0]["deleted"] == {table: rows // 2}
    return seconds, max(waits), memory


def queryset_delete(stack):
    fill(stack, "postgres", "bench.runs")
    with stack.superuser("postgres") as connection:
        connection.execute("CREATE TABLE bench.steps AS SELECT id, id AS run_id FROM bench.runs")
        connection.execute("CREATE INDEX ON bench.steps (run_id); ANALYZE bench.steps")
    command = [sys.executable, "-m", "tests.benchmarks.cleanup_stock", stack.home.socket_dir]
    with writer(stack, "postgres", "bench.runs") as waits, subprocess.Popen(command) as process:
        start = time.perf_counter()
        _, status, usage = os.wait4(process.pid, 0)
    assert status == 0
    return time.perf_counter() - start, max(waits), usage.ru_maxrss / 1024


def main():
    with running() as stack:
        rounds = [(*plain_delete(stack), *cleanup(stack, f"bench.runs{n}")) for n in range(ROUNDS)]
        plain, plain_stall, ours, stall, memory = map(median, zip(*rounds, strict=True))
        *_, less_memory = cleanup(stack, "bench.few", 20_000)
        stock = "{:.1f} s, a stall of {:.1f} s, {:,.0f} MB".format(*queryset_delete(stack))

    print(
        "| Removing 1M of 2M rows | Measured | Baseline | Ratio | Target |\n|---|---|---|---|---|"
    )
    times = f"{ours:.2f} s | {plain:.2f} s | {ours / plain:.2f}"
    print(f"| `cleanup run` with undo, against one DELETE | {times} | at most 4 |")
    stalls = f"{stall * 1000:.0f} ms | {plain_stall * 1000:.0f} ms | {stall / plain_stall:.3f}"
    print(f"| A concurrent writer's longest wait | {stalls} | at most 0.1 |")
    sizes = f"{memory:.0f} MB | {less_memory:.0f} MB | {memory / less_memory:.2f}"
    print(f"| Memory, against removing 10,000 rows | {sizes} | flat |")
    print(f"| Django's `QuerySet.delete()`, cascading to 1M more | {stock} | | | |")


if __name__ == "__main__":
    main()
