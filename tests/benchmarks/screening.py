"""What screening adds to a commit and to an import, against the same with its queue off."""

import time
from contextlib import contextmanager
from pathlib import Path
from statistics import median

from tests.benchmarks.tables import load, write_file
from tests.installation import open_folder, running

ROUNDS, COMMITS = 5, 1_000
QUEUEING = """
    SELECT pg_get_functiondef(oid) FROM pg_proc
    WHERE proname IN ('queue_statement', 'queue_columns')
"""
TABLES = """
    CREATE SCHEMA bench;
    CREATE TABLE bench.log (n int, note text);
    CREATE TABLE bench.staff (email text, salary int);
    INSERT INTO bench.staff SELECT n || '@example.com', 30000 + n * 7
    FROM generate_series(1, 10000) n
"""


@contextmanager
def switched_off(stack):
    with stack.superuser("console_db") as owner:
        owner.execute("SET session_replication_role = replica")
        definitions = [text for (text,) in owner.execute(QUEUEING)]
        for text in definitions:
            head = text.partition(" LANGUAGE ")[0]
            owner.execute(f"{head} LANGUAGE plpgsql AS 'BEGIN END'")
        yield
        for text in definitions:
            owner.execute(text)


def commit_seconds(stack):
    with stack.superuser("console_db") as connection:
        connection.execute("SET ROLE bulkhead_apps")
        seconds = []
        for number in range(COMMITS):
            start = time.perf_counter()
            connection.execute("INSERT INTO bench.log VALUES (%s, 'a note')", [number])
            seconds.append(time.perf_counter() - start)
    stack.run("table", "describe", "bench.log")  # It screens, so the next figure does not.
    return median(seconds)


def main():
    with running() as stack, open_folder() as folder:
        stack.run("sql", "--write", TABLES)
        million, rounds = write_file(stack, Path(folder, "million.csv"), 1_000_000), []
        for n in range(ROUNDS):
            on = commit_seconds(stack), load(stack, million, f"bench.on{n}")[0]
            with switched_off(stack):
                off = commit_seconds(stack), load(stack, million, f"bench.off{n}")[0]
            rounds.append((*on, *off))
    commit, imported, bare_commit, bare_import = map(median, zip(*rounds, strict=True))
    print("| Screening | On | Off | Ratio |\n|---|---|---|---|")
    times = f"{commit * 1000:.2f} ms | {bare_commit * 1000:.2f} ms | {commit / bare_commit:.2f}"
    print(f"| Inserting and committing one row | {times} |")
    times = f"{imported:.2f} s | {bare_import:.2f} s | {imported / bare_import:.2f}"
    print(f"| Importing 1M rows of 8 columns | {times} |")


if __name__ == "__main__":
    main()
