"""A page of the API's rows among 1M, beside Datasette's JSON for the same rows in SQLite."""

import json
import sqlite3
import subprocess
import tempfile
import time
from collections import Counter
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing, contextmanager, suppress
from http.client import HTTPConnection
from pathlib import Path
from statistics import median
from urllib.parse import urlsplit

from tests.installation import ROOT, eventually, free_ports, running

ROWS, ROUNDS, WARM_UP = 1_000_000, 301, 5
CLIENTS, CALLS_EACH = 50, 10
TABLE = f"""
    CREATE SCHEMA bench;
    CREATE TABLE bench.orders (id bigint PRIMARY KEY, team text, sku text, lot text, units int,
                               price numeric(8, 2), shipped date, paid boolean);
    INSERT INTO bench.orders
    SELECT n, 'Team ' || n % 12, left(md5(n::text), 12), right(md5(n::text), 12), n % 99871,
           n % 9973 / 100.0, date '2020-01-01' + n % 2000, n % 3 = 0
    FROM generate_series(1, {ROWS}) n;
    ANALYZE bench.orders
"""
PAGE = "/api/v1/tables/bench.orders/rows?limit=100"
DEFAULT = "/bench/orders.json"
FAIR = f"{DEFAULT}?_size=100&_shape=objects&_nocount=1&_nofacet=1&_nosuggest=1"


class Client:
    """One connection that is kept alive, with as little work of its own as can be."""

    def __init__(self, port, token=""):
        self.connection = HTTPConnection("127.0.0.1", port, timeout=60)
        self.headers = {"Authorization": f"Bearer {token}"} if token else {}

    def get(self, path):
        self.connection.request("GET", path, headers=self.headers)
        response = self.connection.getresponse()
        return response.status, response.read()

    def page(self, path):
        status, body = self.get(path)
        assert status == 200, body
        return json.loads(body)

    def seconds(self, path):
        start = time.perf_counter()
        status, body = self.get(path)
        taken = time.perf_counter() - start
        assert (status, len(json.loads(body)["rows"])) == (200, 100), body
        return taken


@contextmanager
def datasette(stack):
    subprocess.run([ROOT / "deploy/tools/datasette", "benchmark"], check=True)
    with tempfile.TemporaryDirectory() as folder:
        file, [port] = Path(folder, "bench.db"), free_ports(1)
        columns = "id, team, sku, lot, units, price::float, shipped::text, paid"
        with closing(sqlite3.connect(file)) as copy, stack.superuser("console_db") as source:
            copy.execute(
                "CREATE TABLE orders (id integer PRIMARY KEY, team text, sku text, lot text, "
                "units integer, price real, shipped text, paid integer)"
            )
            rows = source.cursor().stream(f"SELECT {columns} FROM bench.orders", size=1_000)
            copy.executemany("INSERT INTO orders VALUES (?, ?, ?, ?, ?, ?, ?, ?)", rows)
            copy.commit()

        def answers():
            with suppress(OSError):
                return Client(port).page(FAIR)

        command = [ROOT / ".tools/datasette/bin/datasette", file, "--port", str(port)]
        with subprocess.Popen(command, stdout=subprocess.DEVNULL) as server:
            try:
                eventually(answers)
                yield port
            finally:
                server.terminate()


def last_page(client):
    """By a real cursor, of the page before it, and with no filter."""
    url = client.page(f"{PAGE}&above:id={ROWS - 200}")["next"]
    path = f"{PAGE}&after={url.partition('after=')[2]}"
    page = client.page(path)
    assert (page["rows"][-1]["id"], page["next"]) == (ROWS, None)
    return path


def in_turns(*calls, count=ROUNDS):
    rounds = [[client.seconds(path) for client, path in calls] for _ in range(WARM_UP + count)]
    return [median(times) for times in zip(*rounds[WARM_UP:], strict=True)]


def crowd(port, token, path):
    """The statuses, and the calls a second."""

    def calls(_):
        client = Client(port, token)
        return [client.get(path)[0] for _ in range(CALLS_EACH)]

    start = time.perf_counter()
    with ThreadPoolExecutor(CLIENTS) as threads:
        statuses = Counter(each for some in threads.map(calls, range(CLIENTS)) for each in some)
    return statuses, statuses.total() / (time.perf_counter() - start)


def compared(what, measured, baseline, target=""):
    times = f"{measured * 1000:.1f} ms | {baseline * 1000:.1f} ms | {measured / baseline:.2f}"
    return f"| {what} | {times} | {target} |"


def measure(stack, other_port):
    port, other = urlsplit(stack.console_url).port, Client(other_port)
    _, other_rate = crowd(other_port, "", FAIR)
    for who, options, masked in [("A program", [], 0), ("An agent", ["--agent"], 1)]:
        token = stack.run("token", "create", f"bench-{masked}", *options)["token"]
        client = Client(port, token)
        assert len(client.page(PAGE)["masked"]) == masked
        other.connection.close()  # Its server has hung up meanwhile.
        first, fair = in_turns((client, PAGE), (other, FAIR))
        yield compared(f"{who}'s page of 100 rows, against Datasette's", first, fair, "at most 1")
        slow = in_turns((client, PAGE), (other, DEFAULT), count=11)
        yield compared("The same, against Datasette's default", *slow)
        ends = in_turns((client, last_page(client)), (client, PAGE))
        yield compared("Its last page, against its first", *ends, "at most 1.5")
        time.sleep(7)  # The kept connection is closed by then.
        yield compared("One call after a pause, against Datasette's", client.seconds(PAGE), fair)
        statuses, rate = crowd(port, token, PAGE)
        errors = f"{statuses.total() - statuses[200]} errors in {statuses.total():,} calls"
        rates = f"{rate:,.0f}/s | {other_rate:,.0f}/s | {rate / other_rate:.2f}"
        yield f"| {CLIENTS} clients at once | {errors}, at {rates} | no error |"


def main():
    with running() as stack:
        stack.run("sql", "--write", TABLE)
        stack.run("table", "label", "bench.orders.lot", "confidential")
        with datasette(stack) as port:
            lines = list(measure(stack, port))
    print("| The API | Measured | Baseline | Ratio | Target |\n|---|---|---|---|---|")
    print("\n".join(lines))


if __name__ == "__main__":
    main()
