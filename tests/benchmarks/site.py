"""How fast a 20 KB page is served, and how soon it is gone. Needs wrk, and about two minutes."""

import re
import shutil
import subprocess
import sys
import time
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack, contextmanager, suppress
from pathlib import Path
from statistics import median

import httpx

from apps.core.surfaces import Database
from apps.stack import programs
from tests.installation import IS_ROOT, ROOT, eventually, free_ports, open_folder, running

ROUNDS, SECONDS, CONNECTIONS, TAKEDOWNS = 9, 2, 32, 4
PAGE = "---\ntitle: Sales\nslug: bench\ncomments: true\n---\n" + "".join(
    f"Region {row:03} sold {row * 7919:,} units.\n\n" for row in range(435)
)


def wrk_command(url, seconds):
    return ["wrk", "-t1", f"-c{CONNECTIONS}", f"-d{seconds}s", url]


def rate(url):
    report = subprocess.check_output(wrk_command(url, SECONDS), text=True)
    assert not re.search("Non-2xx|Socket errors", report), report
    return float(re.search(r"Requests/sec:\s+([\d.]+)", report)[1])


def compare(url, baseline):
    """Rounds alternate, so that both sides meet the same noise."""
    rounds = [(rate(url), rate(baseline)) for _ in range(ROUNDS)]
    ours, theirs = zip(*rounds, strict=True)
    return median(ours), median(theirs), median(a / b for a, b in rounds)


@contextmanager
def process(*command, **options):
    with subprocess.Popen(command, stdout=subprocess.DEVNULL, **options) as started:
        try:
            yield
        finally:
            started.terminate()


def answers(url, socket=None):
    transport = httpx.HTTPTransport(uds=socket and str(socket))
    with suppress(httpx.TransportError), httpx.Client(transport=transport) as client:
        return client.get(url).is_success


@contextmanager
def baselines(stack, content):
    """A second nginx: the page as a file, the site with no cache, and stock Django."""
    with open_folder() as folder, ExitStack() as started:
        ports = free_ports(3)
        (folder / "page.html").write_bytes(content)
        template = Path(__file__).with_name("site_nginx.conf").read_text()
        user, socket = "user root;" if IS_ROOT else "", stack.home.socket("site")
        (folder / "nginx.conf").write_text(
            template.format(user=user, folder=folder, ports=ports, site_socket=socket)
        )
        stock = [sys.executable, "-m", "granian", "tests.benchmarks.site_stock:application"]
        stock += ["--interface=wsgi", "--blocking-threads=2", "--uds", folder / "stock.socket"]
        started.enter_context(process(*stock, cwd=ROOT, env=stack.environment))
        eventually(lambda: answers("http://localhost/bench/", folder / "stock.socket"))
        nginx = [programs.find("nginx"), "-e", "stderr", "-p", folder, "-c", "nginx.conf"]
        started.enter_context(process(*nginx))
        paths = ("page.html", "bench/", "bench/")
        urls = [f"http://127.0.0.1:{port}/{path}" for port, path in zip(ports, paths, strict=True)]
        eventually(lambda: all(map(answers, urls)))
        yield urls


def stay(stack, url, command):
    """For how many seconds a page under load is still served once `command` has committed."""
    with (
        process(*wrk_command(url, 60)),
        stack.superuser(Database.SITE) as site_db,
        httpx.Client() as client,
        ThreadPoolExecutor() as pool,
    ):

        def edition():
            return site_db.execute("SELECT edition FROM site_site").fetchone()

        assert client.get(url).is_success
        before, done = edition(), pool.submit(stack.run, *command)
        last_unchanged = last_served = time.monotonic()
        while (now := time.monotonic()) < last_unchanged + 3:
            if edition() == before and not done.done():
                last_unchanged = now
            if client.get(url).is_success:
                last_served = time.monotonic()
            time.sleep(0.01)
        done.result()
    return max(last_served - last_unchanged, 0)


def longest_stay(stack, url, take_down, put_back):
    stays = []
    for _ in range(TAKEDOWNS):
        stays.append(stay(stack, url, take_down))
        stack.run(*put_back)
    return max(stays)


def leaks(stack, url):
    """How many of 1,000 requests without the link got the page, while wrk kept it cached."""
    shared = stack.run("site", "mode", "link")["url"] + "bench/"
    with process(*wrk_command(shared, 60)), httpx.Client() as client:
        assert "Region" in client.get(shared).text
        return sum("Region" in client.get(url).text for _ in range(1000))


def main():
    if not shutil.which("wrk"):
        sys.exit("This benchmark needs wrk. Install it with `apt-get install wrk`.")
    with running() as stack, open_folder() as folder:
        (folder / "bench.md").write_text(PAGE)
        publish = ["page", "publish", folder / "bench.md"]
        url = stack.run(*publish)["url"]
        content = httpx.get(url).content
        with baselines(stack, content) as (file, uncached, stock):
            cached, direct = compare(url, file), compare(uncached, stock)
        unpublished = longest_stay(stack, url, ["page", "unpublish", "bench"], publish)
        closed = longest_stay(stack, url, ["site", "mode", "link"], ["site", "mode", "open"])
        leaked = leaks(stack, url)

    rates = "{:,.0f} requests/s | {:,.0f} | {:.2f}".format
    print(f"| A page of {len(content):,} bytes | Measured | Baseline | Ratio | Target |")
    print("|---|---|---|---|---|")
    print(f"| Through nginx, against a file | {rates(*cached)} | at least 0.8 |")
    print(f"| nginx's cache off, against stock Django | {rates(*direct)} | at least 2 |")
    print(f"| Gone after unpublishing | {unpublished:.2f} s | | | at most 2 s |")
    print(f"| Gone after a change of mode | {closed:.2f} s | | | at most 2 s |")
    print(f"| Served without the share link | {leaked} of 1,000 | | | 0 |")


if __name__ == "__main__":
    main()
