"""A masked `select *` of 100 rows among 1M, beside the same of a table with nothing masked."""

import time
from statistics import median

from tests.agent.conftest import conversation
from tests.browsing import logged_in
from tests.installation import running

ROUNDS = 41
#: Of one shape. The values differ, or the open table would be closed as a copy of the other.
TABLES = """
    CREATE SCHEMA bench;
    CREATE TABLE bench.open (id bigint PRIMARY KEY, team text, sku text, lot text, units int,
                             shipped date, city text, paid boolean);
    INSERT INTO bench.open
    SELECT n, 'Team ' || n % 12, left(md5(n::text), 12), right(md5(n::text), 12), n % 99871,
           date '2020-01-01' + n % 2000, 'City ' || n % 500, n % 3 = 0
    FROM generate_series(1, 1000000) n;
    CREATE TABLE bench.closed (id bigint PRIMARY KEY, team text, last_name text, iban text,
                               salary int, birth_date date, city text, paid boolean);
    INSERT INTO bench.closed
    SELECT id, team, reverse(sku), reverse(lot), -units, shipped - 9000, city, paid FROM bench.open;
    ANALYZE bench.open, bench.closed
"""
QUERY = "SELECT * FROM bench.{} WHERE id > 500000 ORDER BY id LIMIT 100"
SORTED = "SELECT * FROM bench.{} ORDER BY city, id LIMIT 100"


def compare(masked, unmasked, rounds=ROUNDS):
    def seconds(action):
        start = time.perf_counter()
        action()
        return time.perf_counter() - start

    return map(
        median, zip(*((seconds(masked), seconds(unmasked)) for _ in range(rounds)), strict=True)
    )


def main():
    closed, open_ = QUERY.format("closed"), QUERY.format("open")
    with running() as stack:
        stack.run("sql", "--write", TABLES)
        stack.add_staff("olive", "owner")
        stack.add_staff("vera", "viewer")
        owner, viewer = logged_in(stack, "olive"), logged_in(stack, "vera")

        def page(client, query=None):
            if query:
                return lambda: client.post("/sql/", data={"query": query}).raise_for_status()
            return lambda: client.get("/tables/bench.closed/").raise_for_status()

        with conversation(stack) as agent:
            masked = [
                len(agent.do("query", sql=query).get("masked", [])) for query in (closed, open_)
            ]
            assert masked == [4, 0], masked
            found = {
                "MCP's `query`, against a table with nothing masked": compare(
                    lambda: agent.do("query", sql=closed), lambda: agent.do("query", sql=open_)
                ),
                "The same, sorted by a column with no index": compare(
                    lambda: agent.do("query", sql=SORTED.format("closed")),
                    lambda: agent.do("query", sql=SORTED.format("open")),
                ),
                "`--as agent sql`, against the operator's `sql`": compare(
                    lambda: stack.run("--as", "agent", "sql", closed),
                    lambda: stack.run("sql", closed),
                    rounds=11,
                ),
                "A viewer's SQL page, against an owner's": compare(
                    page(viewer, closed), page(owner, closed)
                ),
                "A viewer's grid, against an owner's": compare(page(viewer), page(owner)),
            }

    print("| Masks | Masked | Unmasked | Ratio | Target |\n|---|---|---|---|---|")
    for name, (masked, plain) in found.items():
        times = f"{masked * 1000:.0f} ms | {plain * 1000:.0f} ms | {masked / plain:.2f}"
        print(f"| {name} | {times} | at most 2 |")


if __name__ == "__main__":
    main()
