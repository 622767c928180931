"""Visitors and staff who keep working, and remember everything that they were told had worked."""

import itertools
import json
import threading
from collections import defaultdict
from concurrent.futures import ThreadPoolExecutor, wait
from contextlib import closing, contextmanager, suppress
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

import httpx

from tests.browsing import logged_in

PAGE = "---\ntitle: Drill\nslug: {}\ncomments: true\n---\nSteady.\n"
TABLES = """
    CREATE SCHEMA drill; CREATE TABLE drill.edits (mark text);
    CREATE TABLE drill.runs AS SELECT current_date - n AS day FROM generate_series(0, 99) n
"""
#: Seconds between one worker's tries. The site takes two comments a second from everyone.
PAUSE = 0.5


class Upstream(BaseHTTPRequestHandler):
    def do_GET(self):
        self.send_response(200)
        self.send_header("Content-Length", "0")
        self.end_headers()

    def log_message(self, *arguments):
        pass


class Load:
    def __init__(self, stack, folder):
        self.stack, self.page = stack, folder / "page.md"
        #: By kind of work, the marks of what was acknowledged.
        self.acknowledged = defaultdict(list)
        self.kinds = {
            "comment": self.comment,
            "edit": self.edit,
            "approval": self.approve,
            "audit entry": self.call,
        }

    @contextmanager
    def running(self):
        stop = threading.Event()
        with (
            ThreadingHTTPServer(("127.0.0.1", 0), Upstream) as upstream,
            ThreadPoolExecutor(len(self.kinds) + 1) as pool,
        ):
            self._prepare(upstream.server_port)
            pool.submit(upstream.serve_forever)
            with closing(logged_in(self.stack, "olive")) as self.staff:
                workers = [pool.submit(self._work, kind, stop) for kind in self.kinds]
                try:
                    yield self
                finally:
                    stop.set()
                    wait(workers)
                    upstream.shutdown()
                    for worker in workers:
                        worker.result()

    def counts(self):
        return {kind: len(self.acknowledged[kind]) for kind in self.kinds}

    def comment(self, mark, number):
        # Each comes from its own loopback address, since one visitor may send only a few.
        transport = httpx.HTTPTransport(
            local_address=f"127.0.{number // 250 % 250}.{number % 250 + 2}"
        )
        with httpx.Client(base_url=self.stack.site_url, transport=transport, timeout=60) as visitor:
            visitor.get("/drill/")
            sent = visitor.post("/-/comment", data={"page": "drill", "body": mark})
        return sent.status_code == httpx.codes.SEE_OTHER

    def edit(self, mark, number):
        saved = self.staff.post("/tables/drill.edits/add/", data={"value:mark": mark})
        return saved.headers.get("Location") == "/tables/drill.edits/"

    def approve(self, mark, number):
        self.page.write_text(PAGE.format(mark))
        asked = self.stack.attempt("page", "submit", self.page, "--json")
        if asked.returncode:
            return False
        return self.stack.attempt("approve", json.loads(asked.stdout)["request"]).returncode == 0

    def call(self, mark, number):
        return self.stack.attempt("connector", "call", "drill", "GET", f"/{mark}").returncode == 0

    def _work(self, kind, stop):
        for number in itertools.count():
            mark = f"mark-{number}"
            with suppress(httpx.TransportError):
                if self.kinds[kind](mark, number):
                    self.acknowledged[kind].append(mark)
            if stop.wait(PAUSE):
                return

    def _prepare(self, port):
        stack, where = self.stack, f"http://127.0.0.1:{port}"
        stack.add_staff("olive", "owner")
        assert stack.psql("bulkhead_agent", "console_db", TABLES).returncode == 0
        self.page.write_text(PAGE.format("drill"))
        stack.run("page", "publish", self.page)
        stack.run("cleanup", "add", "delete drill.runs older than 90 days every minute")
        with stack.superuser("console_db") as owner:
            # This minute's slot is due too, so a short drill need not wait for the next.
            owner.execute("UPDATE retention_policy SET created_at = created_at - interval '1 min'")
        stack.run("secret", "set", "drill", "--type", "bearer", "--stdin", stdin="not-a-real-token")
        options = ("--secret", "drill", "--surface", "console", "--allow-private")
        stack.run("connector", "add", "drill", "--url", where, *options)
