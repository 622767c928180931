"""Importing beside a raw COPY, and the Console's first page of a large table beside a small one."""

import os
import subprocess
import time
from pathlib import Path
from statistics import median

from tests.browsing import logged_in
from tests.installation import open_folder, running

ROUNDS = 5
COLUMNS = (
    "id bigint, name text, city text, zip text, amount numeric, paid boolean, day date, "
    "at timestamp"
)
ROWS = """
    SELECT n AS id, 'Customer ' || left(md5(n::text), 10) AS name, 'City ' || n % 500 AS city,
           lpad((n % 99991)::text, 5, '0') AS zip, round(n % 99871 / 7.0, 2) AS amount,
           (n % 3 = 0)::text AS paid, date '2020-01-01' + n % 2000 AS day,
           timestamp '2020-01-01' + n * interval '7 s' AS at
    FROM generate_series(1, {}) n
"""


def write_file(stack, path, rows):
    statement = f"COPY ({ROWS.format(rows)}) TO STDOUT (FORMAT csv, HEADER)"
    with (
        stack.superuser("postgres") as db,
        db.cursor().copy(statement) as copy,
        path.open("wb") as file,
    ):
        file.writelines(copy)
    return path


def raw_copy(stack, path):
    """Into a ready, typed table, in a database with no guard."""
    with stack.superuser("postgres") as connection, path.open("rb") as file:
        connection.execute(f"CREATE TABLE public.raw ({COLUMNS})")
        connection.execute("CHECKPOINT")
        start = time.perf_counter()
        with connection.cursor().copy("COPY public.raw FROM STDIN (FORMAT csv, HEADER)") as copy:
            while block := file.read(1 << 17):
                copy.write(block)
        seconds = time.perf_counter() - start
        connection.execute("DROP TABLE public.raw")
        connection.execute("CHECKPOINT")
    return seconds


def measured(stack, *arguments):
    """The seconds and the peak megabytes of a whole command, start-up included."""
    start = time.perf_counter()
    command = [stack.program, *map(str, arguments)]
    with subprocess.Popen(command, env=stack.environment, stdout=subprocess.DEVNULL) as process:
        _, status, usage = os.wait4(process.pid, 0)
    assert status == 0
    return time.perf_counter() - start, usage.ru_maxrss / 1024


def load(stack, path, table, *options):
    return measured(stack, "table", "import", path, "--table", table, *options)


def first_pages(client, *tables):
    def seconds(table):
        return client.get(f"/tables/{table}/").raise_for_status().elapsed.total_seconds()

    rounds = [list(map(seconds, tables)) for _ in range(31)]
    return map(median, zip(*rounds, strict=True))


def main():
    with running() as stack, open_folder() as folder:
        stack.add_staff("olive", "owner")
        million = write_file(stack, Path(folder, "million.csv"), 1_000_000)
        rounds = [
            (raw_copy(stack, million), *load(stack, million, f"bench.t{n}")) for n in range(ROUNDS)
        ]
        copy, imported, memory = map(median, zip(*rounds, strict=True))
        load(stack, million, "bench.keyed", "--key", "id")
        load(stack, write_file(stack, million, 1_000), "bench.small", "--key", "id")
        small, keyed, keyless = first_pages(
            logged_in(stack, "olive"), "bench.small", "bench.keyed", "bench.t0"
        )
        _, more_memory = load(stack, write_file(stack, million, 10_000_000), "bench.huge")

    print("| Tables | Measured | Baseline | Ratio | Target |\n|---|---|---|---|---|")
    times = f"{imported:.2f} s | {copy:.2f} s | {imported / copy:.2f}"
    print(f"| Importing 1M rows of 8 columns, against a raw COPY | {times} | at most 3 |")
    print(f"| Its memory | {memory:.0f} MB | | | under 400 MB |")
    sizes = f"{more_memory:.0f} MB | {memory:.0f} MB | {more_memory / memory:.2f}"
    print(f"| Memory at 10M rows, against 1M | {sizes} | no more |")
    for kind, large in (("with a key", keyed), ("with no key", keyless)):
        times = f"{large * 1000:.0f} ms | {small * 1000:.0f} ms | {large / small:.2f}"
        print(f"| First page of 1M rows {kind}, against 1,000 | {times} | at most 2 |")


if __name__ == "__main__":
    main()
