"""Plant a marker in every type of secret, use every feature, and then look for it everywhere."""

import base64
import json
import secrets
import subprocess
from contextlib import contextmanager, suppress
from pathlib import Path
from zipfile import ZipFile

import httpx
import pytest
from playwright.sync_api import expect

from apps.core.surfaces import Database, Role
from apps.stack import programs
from apps.system import master_key
from apps.system.api.protocol import Surface
from tests.system.upstream import Handler

MARKER = f"Marker{secrets.token_hex(12)}"


def spellings(text):
    raw = text.encode()
    inside_base64 = (base64.b64encode(bytes(offset) + raw)[4:-4] for offset in range(3))
    return [raw, raw.lower(), raw.hex().encode(), *inside_base64]


def holding(text, places):
    forms = spellings(text)
    return [name for name, content in places.items() if any(form in content for form in forms)]


def at_rest(stack):
    """Every dump, process and file, PostgreSQL's own files and the logs among them."""
    dump = [programs.postgres_folder(stack.home) / "pg_dump", "-h", stack.home.socket_dir]
    places = {
        f"dump of {database}": subprocess.check_output([*dump, "-U", Role.OWNER, database])
        for database in Database
    }
    pids = [service["pid"] for service in stack.run("status")["services"]]
    files = [file for file in stack.root.rglob("*") if "runtime" not in file.parts]
    for file in (*files, *process_files(pids)):
        with suppress(FileNotFoundError, ProcessLookupError):
            if file.is_file():
                places[str(file)] = file.read_bytes()
    return places


def unpacked(backup):
    with ZipFile(backup) as archive:
        return {f"backup's {name}": archive.read(name) for name in archive.namelist()}


def process_files(pids):
    for pid in filter(None, pids):
        yield from (Path(f"/proc/{pid}/environ"), Path(f"/proc/{pid}/cmdline"))
        with suppress(FileNotFoundError):
            yield from process_files(Path(f"/proc/{pid}/task/{pid}/children").read_text().split())


class Tour:
    """Keeps all that a person or the agent is shown."""

    def __init__(self, stack, page, upstream):
        self.stack, self.page, self.upstream, self.shown = stack, page, upstream, {}

    def run(self, command, *more, stdin="", succeeds=True):
        result = self.stack.attempt(*command.split(), *more, stdin=stdin)
        assert (result.returncode == 0) == succeeds, result.stderr
        self.shown[command] = (result.stdout + result.stderr).encode()
        return result.stdout

    def visit(self, path):
        assert self.page.goto(self.stack.console_url + path).ok
        self.look()

    def press(self, button, then):
        self.page.get_by_role("button", name=button, exact=True).click()
        expect(self.page.get_by_text(then).first).to_be_visible()
        self.look()

    def look(self):
        self.shown[f"page {len(self.shown)}: {self.page.url}"] = self.page.content().encode()

    def add_secret(self, name, type, value):
        self.visit(f"/secrets/-/add/?name={name}&type={type}")
        self.page.get_by_label("Value").fill(value)
        self.press("Save", then=f"Set {name} to version 1")

    def add_connector(self, name):
        self.visit("/connectors/-/add/")
        self.page.get_by_label("Name", exact=True).fill(name)
        self.page.get_by_label("Base URL").fill(self.upstream.url)
        self.page.get_by_label("Secret", exact=True).select_option(name)
        self.page.get_by_label("agent", exact=True).check()
        self.page.get_by_label("Allow private").check()
        self.press("Save", then=f"Added {name}")

    def call_as_an_sdk(self, name):
        socket = httpx.HTTPTransport(uds=str(Surface.AGENT.socket(self.stack.home)), verify=False)
        with httpx.Client(transport=socket, base_url=f"http://system/call/{name}") as http:
            for path, status in {"/": 200, "/packed": 200, "/fail": 500, "/babble": 502}.items():
                reply = http.post(path, json={})
                assert reply.status_code == status, reply.text
                self.shown[f"{name} {path}"] = reply.content + str(reply.headers.raw).encode()

    @contextmanager
    def relay(self, name):
        command = [self.stack.program, "--as", "agent", "connector", "relay", name]
        options = {"env": self.stack.environment, "cwd": "/", "stdout": subprocess.PIPE}
        with subprocess.Popen(command, text=True, **options) as process:
            try:
                yield process.stdout.readline().strip()
            finally:
                process.terminate()


@pytest.fixture
def tour(stack, owner_page, upstream):
    upstream.routes = {
        "/packed": Handler.packed_echo,
        "/babble": Handler.babble,
        "/fail": lambda handler: handler.echo(500),
        "/list": lambda handler: handler.reply([handler.seen.headers]),
    }
    upstream.on("/token", {"access_token": f"a-{MARKER}", "refresh_token": f"new-{MARKER}"})
    return Tour(stack, owner_page, upstream)


def ask_for_and_fill_in_a_secret(tour):
    asked = tour.run("--as agent secret request m-bearer --type bearer --reason Why --json")
    tour.visit(f"/inbox/{json.loads(asked)['request']}/")
    tour.page.get_by_role("link", name="Enter the value").click()
    tour.page.get_by_label("Value").fill(f"{MARKER}\nsecond line")
    tour.press("Save", then="line break")
    tour.page.get_by_label("Value").fill(f"old-{MARKER}")
    tour.press("Save", then="Set m-bearer to version 1")


def approve_a_first_use(tour):
    tour.run("connector add m-bearer --secret m-bearer --allow-private --url", tour.upstream.url)
    tour.run("--as agent connector call m-bearer GET /first", succeeds=False)
    tour.visit("/inbox/")
    tour.page.get_by_role("link", name="Let the agent use the connector m-bearer").click()
    tour.press("Approve", then="The agent may now use m-bearer")


def use_every_type(tour):
    oauth = {"token_url": f"{tour.upstream.url}/token", "client_id": "me"}
    oauth |= {"client_secret": f"c-{MARKER}", "refresh_token": f"r-{MARKER}"}
    typed = {
        "header": MARKER,
        "query": MARKER,
        "basic": f"ana:{MARKER}",
        "oauth2": json.dumps(oauth),
    }
    for type, value in typed.items():
        tour.add_secret(f"m-{type}", type, value)
        tour.add_connector(f"m-{type}")
    tour.run("secret set m-bearer --type bearer --stdin", stdin=f"{MARKER}\n")
    tour.run("secret rotate-key")
    for type in ("bearer", *typed):
        tour.call_as_an_sdk(f"m-{type}")


def use_the_commands(tour):
    called = json.loads(tour.run("--as agent connector call m-bearer GET /echo --json"))
    assert (called["status"], called["body"]["target"]) == (200, "/echo")
    tour.run("--as agent table import --connector m-bearer --path /list --table marker.echoes")
    with tour.relay("m-bearer") as base:
        tour.shown["relay"] = httpx.post(f"{base}/chat", json={}, trust_env=False).content
        assert httpx.get(f"{base}x/chat", trust_env=False).status_code == 403
    assert b"Bearer [redacted]" in tour.shown["relay"]
    assert json.loads(tour.run("audit list --json"))["entries"][0]["path"] == "/chat"
    tour.run("secret list")


def test_a_marker_secret_is_found_nowhere(tour, stack, upstream, tmp_path):
    ask_for_and_fill_in_a_secret(tour)
    approve_a_first_use(tour)
    use_every_type(tour)
    use_the_commands(tour)
    for path in ("/secrets/", "/secrets/m-oauth2/", "/connectors/m-query/change/", "/audit/"):
        tour.visit(path)
    tour.press("Check the chain", then="entries is whole")
    tour.shown["export"] = tour.page.request.get(f"{stack.console_url}/audit/export/").body()

    tour.run("backup create", tmp_path / "backup")
    backup = unpacked(tmp_path / "backup")
    ring = json.loads(master_key.key_file(stack.home).read_text())
    assert holding(ring["keys"][ring["current"]], backup) == []
    assert holding("/babble", backup)

    places = tour.shown | backup | at_rest(stack)
    assert holding(MARKER, places) == []
    # The search can succeed: the upstream did get the marker, and other text is where it should be.
    sent = {number: str(seen).encode() for number, seen in enumerate(upstream.seen)}
    assert len(holding(MARKER, sent)) == len(sent)
    assert {"dump of system_db", "export"} <= set(holding("/babble", places))
    assert any(name.endswith("cmdline") for name in holding("apps.system.service", places))
