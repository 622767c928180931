"""Both engines on 10M events. A number as the argument runs it at that size."""

import sys
import time
from pathlib import Path
from statistics import median

import polars as pl
from psycopg import sql

from apps.analytics import rollup_plans
from apps.analytics.clickhouse import connection
from apps.analytics.events import SIGNALS
from apps.analytics.rollup_plans import RollupDefinition, RollupPlan
from apps.core.surfaces import Account
from tests.benchmarks.tables import measured
from tests.browsing import logged_in
from tests.installation import eventually, open_folder, running

ROUNDS = 3
EVENTS = Path(__file__).with_suffix(".sql").read_text()
VISITORS = RollupDefinition(
    table="signals",
    time="occurred_at",
    timezone="UTC",
    dimensions=("slug",),
    measures=("distinct:visitor",),
)


def timed(function):
    start = time.perf_counter()
    result = function()
    return time.perf_counter() - start, result


def visit(stack, rows):
    """Put signals in the bridge, and wait until the stack has rolled them up."""
    with stack.superuser("console_site_db") as bridge:
        bridge.execute(f"CREATE UNLOGGED TABLE events AS {EVENTS.format(rows=rows)}")
        # Filling the bridge is not measured, and takes minutes with these.
        bridge.execute(
            "ALTER TABLE bridge_signal DROP CONSTRAINT bridge_signal_key_key, SET UNLOGGED"
        )
        bridge.execute(
            "INSERT INTO bridge_signal (key, occurred_at, kind, slug, visitor, referrer) "
            "SELECT lpad(to_hex(id), 32, '0')::uuid, occurred_at, kind, slug, visitor, referrer "
            "FROM events"
        )
        bridge.execute("VACUUM ANALYZE events")
    total = "SELECT sum(views + helpful + unhelpful) FROM analytics_siteday"
    with stack.superuser("console_db") as console:
        eventually(lambda: console.execute(total).fetchone() == (rows,), seconds=3600)
        console.execute("VACUUM ANALYZE")


def distinct_visitors(stack, client):
    plan = RollupPlan.make(VISITORS, SIGNALS)
    on_postgres = rollup_plans.for_postgres(plan, sql.Identifier("events"))
    rounds = []
    with stack.superuser("console_site_db") as bridge:
        bridge.execute("SET timezone = 'UTC'")
        for _ in range(ROUNDS):
            slow, expected = timed(lambda: bridge.execute(on_postgres).fetchall())
            fast, found = timed(lambda: client.execute(rollup_plans.for_clickhouse(plan)))
            assert sorted(found) == sorted(expected)
            rounds.append((slow, fast))
    return map(median, zip(*rounds, strict=True))


def write_file(stack, path, rows):
    statement = f"COPY (TABLE events LIMIT {rows}) TO STDOUT (FORMAT csv, HEADER)"
    with (
        stack.superuser("console_site_db") as bridge,
        bridge.cursor().copy(statement) as lines,
        path.open("wb") as file,
    ):
        file.writelines(lines)
    return path


def bare_driver(client, path):
    """Only the inserts count: the values are Python's own already, in columns of 100,000."""
    client.execute("TRUNCATE TABLE loaded")
    seconds = 0
    for frame in pl.scan_csv(path, try_parse_dates=True).collect_batches(chunk_size=100_000):
        columns = [column.to_list() for column in frame]
        start = time.perf_counter()
        client.execute("INSERT INTO loaded VALUES", columns, columnar=True)
        seconds += time.perf_counter() - start
    return seconds


def load(stack, path):
    return measured(stack, "analytics", "import", path, "--table", "loaded", "--replace", "--yes")


def traffic_pages(*stacks):
    for stack in stacks:
        stack.add_staff("olive", "owner")
    clients = [logged_in(stack, "olive") for stack in stacks]

    def seconds(client):
        response = client.get("/traffic/").raise_for_status()
        assert "page-0" in response.text
        return response.elapsed.total_seconds()

    rounds = [list(map(seconds, clients)) for _ in range(21)]
    return map(median, zip(*rounds, strict=True))


def report(what, measured, baseline, ratio, target):
    print(f"| {what} | {measured} | {baseline} | {ratio:.2f} | {target} |", flush=True)


def loading(stack, client, folder, rows):
    _, less = load(stack, write_file(stack, folder / "part.csv", rows // 10))
    path = write_file(stack, folder / "all.csv", rows)
    seconds, memory = load(stack, path)
    ours, bare = rows / seconds, rows / bare_driver(client, path)
    rates = f"{ours:,.0f} rows/s", f"{bare:,.0f} rows/s", ours / bare
    report("`analytics import`, against the bare driver", *rates, "at least 0.5")
    sizes = f"{memory:.0f} MB", f"{less:.0f} MB", memory / less
    report("Its memory, against a tenth of the rows", *sizes, "flat")


def main(rows):
    print(f"| {rows:,} events | Measured | Baseline | Ratio | Target |\n|---|---|---|---|---|")
    with running() as stack, open_folder() as folder:
        stack.run("analytics", "enable", "--reason", "The benchmark")
        visit(stack, rows)
        with connection.connect(stack.home, Account.CONSOLE) as client:
            slow, fast = distinct_visitors(stack, client)
            times = f"{fast:.2f} s", f"{slow:.2f} s", slow / fast
            report("Distinct visitors per page and day, against PostgreSQL", *times, "at least 10")
            with running() as quiet:
                visit(quiet, rows // 100)
                large, small = traffic_pages(stack, quiet)
            times = f"{large * 1000:.0f} ms", f"{small * 1000:.0f} ms", large / small
            report("The traffic page, against a hundredth of the events", *times, "at most 2")
            loading(stack, client, folder, rows)


if __name__ == "__main__":
    main(int(sys.argv[1]) if sys.argv[1:] else 10_000_000)
