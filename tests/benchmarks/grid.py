"""The grid on 1M rows, beside Datasette's pages of the same rows in SQLite."""

import hashlib
import itertools
import json
import re
import time
from contextlib import closing
from statistics import median
from urllib.parse import urlencode, urlsplit

from tests.benchmarks.api import ROWS, TABLE, Client, compared, datasette
from tests.browsing import logged_in
from tests.installation import running

GRID = "/tables/bench.orders/"
FAIR = "?_size=100&_nocount=1&_nofacet=1&_nosuggest=1"
PAGE, JSON = f"/bench/orders{FAIR}", f"/bench/orders.json{FAIR}"
DEEP = ROWS - 1_000


class Staff(Client):
    def __init__(self, stack, name):
        super().__init__(urlsplit(stack.console_url).port)
        with closing(logged_in(stack, name)) as browser:
            cookies = "; ".join(f"{each.name}={each.value}" for each in browser.cookies.jar)
            self.headers = {"Cookie": cookies, "X-CSRFToken": browser.headers["X-CSRFToken"]}

    def post(self, path, **payload):
        kind = {"Content-Type": "application/x-www-form-urlencoded"}
        body = urlencode({"payload": json.dumps(payload)})
        self.connection.request("POST", f"{GRID}grid/{path}/", body, self.headers | kind)
        response = self.connection.getresponse()
        assert response.status == 200, response.read()
        return json.loads(response.read())


def showing(client, path, sku):
    """A call that must bring the row with that sku."""

    def call():
        status, body = client.get(path)
        assert (status, sku.encode() in body) == (200, True), path

    return call


def sku_of(number):
    return hashlib.md5(str(number).encode()).hexdigest()[:12]


def seconds(call):
    start = time.perf_counter()
    call()
    return time.perf_counter() - start


def in_turns(*calls, count=101):
    rounds = [list(map(seconds, calls)) for _ in range(3 + count)]
    return [median(times) for times in zip(*rounds[3:], strict=True)]


def pages(staff, other):
    after = staff.post("rows", query=f"above:id={DEEP - 100}")["after"]
    for what, ours, theirs, row, count, target in [
        ("first page", "", "", 1, 101, "at most 1"),
        ("last pages", f"?after={after}", f"&_next={DEEP}", DEEP + 1, 101, "at most 1"),
        ("page sorted by numbers", "?sort=-units", "&_sort_desc=units", 99_870, 15, "at most 1.5"),
        ("page sorted by text", "?sort=team", "&_sort=team", 12, 15, "at most 1.5"),
    ]:
        calls = showing(staff, GRID + ours, sku_of(row)), showing(other, PAGE + theirs, sku_of(row))
        yield compared(f"{what}, against Datasette's", *in_turns(*calls, count=count), target)
    scrolled = in_turns(
        lambda: staff.post("rows", after=after), lambda: other.page(f"{JSON}&_next={DEEP}")
    )
    yield compared("next 100 rows as one scrolls, against Datasette's JSON", *scrolled)


def searches(staff):
    numbers = itertools.count(DEEP)
    words = []

    def search(is_new):
        words.extend([sku_of(next(numbers))] * is_new)
        assert len(staff.post("rows", query=f"q={words[-1]}")["rows"]) == 1

    first, again = in_turns(lambda: search(True), lambda: search(False), count=7)
    yield compared(
        "repeated search of every column, against the first", again, first, "at most 0.2"
    )


def saves(staff):
    numbers = itertools.count()

    def save():
        edit = {"address": '{"id": "5"}', "typed": {"units": str(next(numbers))}}
        assert staff.post("save", edits=[edit])["change"]

    times = in_turns(save, showing(staff, GRID, sku_of(1)))
    yield compared("save of a cell, against the first page", *times, "at most 1")


def measure(stack, other):
    stack.add_staff("olive", "owner")
    stack.add_staff("vic", "viewer")
    owner, viewer = Staff(stack, "olive"), Staff(stack, "vic")
    for line in (*pages(owner, other), *searches(owner), *saves(owner)):
        yield re.sub(r"^\| ", "| The ", line)
    other.connection.close()  # Its server has hung up meanwhile.
    masked = in_turns(showing(viewer, GRID, sku_of(1)), showing(other, PAGE, sku_of(1)))
    yield compared("The first page with a masked column, against Datasette's", *masked, "at most 1")
    counted = in_turns(
        lambda: owner.post("totals"), lambda: other.page(JSON.replace("nocount", "a")), count=11
    )
    yield compared("The count and sums that follow, against Datasette's count", *counted)


def main():
    with running() as stack:
        stack.run("sql", "--write", TABLE)
        stack.run("table", "label", "bench.orders.lot", "confidential")
        with datasette(stack) as port:
            lines = list(measure(stack, Client(port)))
    print("| The grid | Measured | Baseline | Ratio | Target |\n|---|---|---|---|---|")
    print("\n".join(lines))


if __name__ == "__main__":
    main()
