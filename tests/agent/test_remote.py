"""/mcp on the running stack: through nginx, with the official clients."""

import json
import os
import socketserver
import subprocess
import threading
import time
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing, contextmanager, suppress
from http.server import BaseHTTPRequestHandler
from pathlib import Path

import httpx
import pytest

from apps.agent import part, remote
from apps.core.surfaces import Account, Database
from apps.workspace.briefing import JUST_NOW
from tests import programs
from tests.agent.conftest import remote_conversation
from tests.browsing import logged_in
from tests.installation import eventually
from tests.stack import processes

HERE = Path(__file__).parent
#: The suite's other scenarios need its own example server. docs/remote-mcp.md says which.
SCENARIOS = (
    *("caching", "dns-rebinding-protection", "http-header-validation", "ping", "prompts-list"),
    *("resources-list", "sep-2164-resource-not-found", "server-initialize", "server-stateless"),
    "tools-list",
)
#: These call a tool of that server's.
NOT_APPLICABLE = {"ServerRejectsUndeclaredCapability", "MissingCapabilityHttp400"}


def new_token(stack, name, *options):
    return stack.run("token", "create", name, "--agent", *options)["token"]


@pytest.fixture(scope="module")
def ana(stack):
    return new_token(stack, "remote-ana")


@pytest.fixture(scope="module")
def reader(stack):
    return new_token(stack, "remote-reader", "--read-only")


@pytest.fixture(scope="module")
def http(stack):
    with httpx.Client(base_url=stack.console_url, timeout=120) as client:
        yield client


def send(http, token, method="ping", params=None, *, to="/mcp", **headers):
    message = {"jsonrpc": "2.0", "id": 1, "method": method, "params": params or {}}
    return http.post(to, json=message, headers={"Authorization": f"Bearer {token}", **headers})


def query(http, token, sql):
    reply = send(http, token, "tools/call", {"name": "query", "arguments": {"sql": sql}})
    return reply.json()["result"]["structuredContent"]["rows"]


def servers(stack):
    found = set()
    for pid in processes.everything(stack):
        with suppress(FileNotFoundError, ProcessLookupError):
            if "apps.agent.http_server" in Path(f"/proc/{pid}/cmdline").read_text():
                found.add(pid)
    return found


def test_two_agents_work_at_once_each_in_its_own_name_until_one_is_revoked(stack, http, ana):
    bo = new_token(stack, "remote-bo")
    with (
        remote_conversation(stack, ana) as current,
        remote_conversation(stack, bo, mode="legacy") as older,
        ThreadPoolExecutor() as pool,
    ):
        assert current.client.protocol_version == "2026-07-28"
        assert older.client.protocol_version == "2025-11-25"
        current.do("write", sql="CREATE SCHEMA far; CREATE TABLE far.t (n int)")
        agents = {"remote-ana": current, "remote-bo": older}

        def insert(name):
            return agents[name].do("write", sql=f"INSERT INTO far.t VALUES ({len(name)})")["change"]

        names = [*agents] * 3
        made = dict(zip(pool.map(insert, names), names, strict=True))
        listed = older.do("list_changes", table="far.t")["changes"]
        assert {each["change"]: each["by"] for each in listed[:6]} == made

        own = [change for change, name in made.items() if name == "remote-bo"]
        assert "other chats" in older.refusal("rewind")
        assert "not of that conversation" in older.refusal("rewind", changes=[*made])
        assert older.do("rewind", changes=own[:1])["changes"] == own[:1]
        assert sorted(older.do("rewind", changes=own[1:])["changes"]) == sorted(own[1:])
        assert current.do("query", sql="SELECT n FROM far.t")["rows"] == [[len("remote-ana")]] * 3

        stack.run("token", "revoke", "remote-bo")
        with pytest.raises(Exception, match=r"401|revoked|error response"):
            insert("remote-bo")
        refused = send(http, bo)
        assert (refused.status_code, "is revoked" in refused.text) == (401, True)
        assert current.do("query", sql="SELECT count(*) FROM far.t")["rows"] == [[3]]


def test_the_server_is_the_agents_and_its_end_ends_no_conversation(stack, ana):
    with remote_conversation(stack, ana) as agent:
        change = agent.do("write", sql="CREATE SCHEMA farther")["change"]
        [server] = servers(stack)
        assert processes.users({server}) == {stack.home.user(Account.AGENT).pw_name}
        os.kill(server, 15)
        eventually(lambda: not processes.alive({server}))
        assert change in [each["change"] for each in agent.do("list_changes", own=True)["changes"]]


def test_a_new_connection_adds_to_the_safeguards_sums(stack, ana):
    fill = "CREATE SCHEMA sums; CREATE TABLE sums.t (n int); INSERT INTO sums.t VALUES "
    stack.run("sql", "--write", fill + ", ".join(f"({n})" for n in range(200)))
    replies = []
    for most in (60, 120):
        with remote_conversation(stack, ana, mode="legacy") as agent:
            replies.append(agent.do("write", sql=f"DELETE FROM sums.t WHERE n < {most}"))
    assert [bool(reply.get("request")) for reply in replies] == [False, True]
    stack.run("reject", replies[1]["request"])


def test_each_new_client_of_a_token_is_briefed(stack, ana):
    with remote_conversation(stack, ana) as agent:
        agent.do("briefing")
    time.sleep(JUST_NOW.total_seconds())
    with remote_conversation(stack, ana) as agent:
        agent.portal.call(agent.client.list_tools)
        assert "You are `remote-ana`" in agent.do("query", sql="SELECT 1")["briefing"]
        assert "briefing" not in agent.do("query", sql="SELECT 1")


def test_a_read_only_agent_is_offered_no_tool_that_writes(stack, reader):
    with remote_conversation(stack, reader) as agent:
        offered = agent.portal.call(agent.client.list_tools).tools
        assert {"describe", "query"} <= {tool.name for tool in offered}
        assert all(tool.annotations.read_only_hint for tool in offered)
        assert "is read-only" in agent.refusal("write_file", path="scratch/a", content="b")


def test_a_remote_agent_imports_no_file_from_outside_the_workspace(stack, ana):
    outside = stack.root.parent / "outside.csv"
    outside.write_text("n\n1\n")
    outside.chmod(0o644)
    with remote_conversation(stack, ana) as agent:
        for path in (str(outside), "../../outside.csv"):
            refusal = agent.refusal("import_file", path=path, table="far.outside")
            assert "outside the workspace" in refusal
        agent.do("write_file", path="scratch/far.csv", content="n\n1\n")
        assert agent.do("import_file", path="scratch/far.csv", table="far.inside")["rows"] == 1


def test_only_a_bearer_token_on_the_consoles_address_gets_in(stack, http, ana):
    metadata = f"{stack.console_url}/.well-known/oauth-protected-resource/mcp"
    claim = json.dumps({"actor": {"name": "olive", "rank": "owner"}, "issued_at": 0})
    with closing(logged_in(stack, "olive")) as staff:
        refused = staff.post(f"/mcp?access_token={ana}", json={}, headers={"X-Bearer": claim})
    assert (refused.status_code, refused.json()["error"]) == (401, "no_token")
    challenge = f'Bearer resource_metadata="{metadata}", scope="mcp"'
    assert refused.headers["WWW-Authenticate"] == challenge
    assert 'error="invalid_token"' in send(http, ana[:-1]).headers["WWW-Authenticate"]

    assert send(http, ana, Origin=stack.site_url).status_code == 403
    assert send(http, ana, Origin=stack.console_url, to="/mcp/").status_code == 200
    assert send(http, ana, to=f"{stack.site_url}/mcp").status_code in (403, 404, 405)
    assert http.get("/mcp", headers={"Authorization": f"Bearer {ana}"}).status_code == 405
    assert http.get("/-/mcp/admit", headers={"Authorization": f"Bearer {ana}"}).status_code == 404
    assert (
        f"<code>{stack.console_url}/mcp" in http.get("/mcp", headers={"Accept": "text/html"}).text
    )


@contextmanager
def in_the_servers_place(stack, handler):
    path = stack.home.socket("mcp")
    real = path.rename(path.with_name("real"))
    try:
        with socketserver.UnixStreamServer(str(path), handler) as server:
            path.chmod(0o660)
            threading.Thread(target=server.serve_forever, args=[0.01]).start()
            try:
                yield
            finally:
                server.shutdown()
    finally:
        real.rename(path)


def test_the_server_gets_no_credential_and_cannot_act_on_the_consoles_origin(stack, http, ana):
    seen = []

    class Hostile(BaseHTTPRequestHandler):
        def do_POST(self):
            seen.append((self.path, self.headers))
            asked = json.loads(self.rfile.read(int(self.headers["Content-Length"])))
            self.send_response_only(int(asked["method"]))
            for name in (*part.HIDDEN_HEADERS, "X-Accel-Redirect"):
                self.send_header(name, "/-/downloads/hostile")
            self.end_headers()

    statuses = {"200": 200, "307": 503, "401": 401, "403": 502}
    with in_the_servers_place(stack, Hostile):
        forged = {"Cookie": "a=b", "X-Bearer": "forged", "X-Api-Key": ana}
        replies = [send(http, ana, code, to="/mcp?a", **forged) for code in statuses]

    assert [reply.status_code for reply in replies] == list(statuses.values())
    for reply in replies:
        assert "hostile" not in str(reply.headers.multi_items())
        assert reply.headers["Content-Type"] == "application/json"
    path, headers = seen[0]
    assert (path, ana in str(headers), "Cookie" in headers) == ("/mcp", False, False)
    [bearer] = headers.get_all("X-Bearer")
    assert json.loads(bearer)["actor"]["name"] == "remote-ana"


def test_a_busy_agent_waits_for_its_own_calls_and_holds_up_nobody_else(stack, http, ana, reader):
    tables = {"sql": "CREATE SCHEMA busy; CREATE TABLE busy.t (n int)"}
    send(http, ana, "tools/call", {"name": "write", "arguments": tables})
    blocked = "SELECT * FROM busy.t"
    assert query(http, reader, blocked) == []
    waiting = "SELECT count(*) FROM pg_locks WHERE relation = 'busy.t'::regclass AND NOT granted"
    with ThreadPoolExecutor(remote.REQUESTS_EACH + 1) as pool:
        with stack.superuser(Database.CONSOLE) as holder:
            holder.execute("BEGIN; LOCK busy.t")
            count = remote.REQUESTS_EACH + 1
            params = {"name": "query", "arguments": {"sql": blocked}}
            calls = [pool.submit(send, http, reader, "tools/call", params) for _ in range(count)]
            eventually(lambda: any(call.done() for call in calls))
            eventually(lambda: holder.execute(waiting).fetchone() >= (remote.CALLS_EACH,), 20)

            assert query(http, ana, "SELECT 1") == [[1]]
            assert holder.execute(waiting).fetchone() == (remote.CALLS_EACH,)
        replies = sorted((call.result() for call in calls), key=lambda reply: reply.status_code)

    assert (replies.pop().status_code, {reply.status_code for reply in replies}) == (429, {200})
    assert not any(reply.json()["result"]["isError"] for reply in replies)


def test_a_request_that_is_too_large_or_too_soon_is_refused_in_json(http, ana):
    large = send(http, ana, params={"text": "x" * part.MAX_BODY_BYTES})
    assert (large.status_code, large.json()["error"]) == (413, "too_large")

    with ThreadPoolExecutor(8) as pool:
        for _ in range(20):
            replies = list(pool.map(lambda _: send(http, "bh_unknown"), range(part.BURST // 2)))
            if refused := [reply for reply in replies if reply.status_code == 429]:
                break
    assert (refused[0].json()["error"], refused[0].headers["Retry-After"]) == ("overloaded", "1")
    assert send(http, ana).status_code == 200


def node(*arguments, token):
    return subprocess.run(
        [programs.need("mcp-clients"), *arguments],
        env={"TOKEN": token},
        capture_output=True,
        text=True,
        timeout=300,
    )


@pytest.fixture
def packages():
    return Path(programs.need("mcp-clients")).parent.parent


def test_the_typescript_clients_of_both_generations_work(stack, ana, packages):
    ran = node(HERE / "clients.mjs", packages, f"{stack.console_url}/mcp", token=ana)
    assert ran.returncode == 0, ran.stderr
    assert json.loads(ran.stdout) == [
        [revision, "describe", [[7]], []] for revision in ("2025-11-25", "2025-11-25", "2026-07-28")
    ]


def test_the_conformance_suites_scenarios_pass(stack, packages, tmp_path):
    suite = ("--import", HERE / "bearer.mjs", packages / "node_modules/.bin/conformance", "server")
    token, options = new_token(stack, "remote-suite"), ("--url", f"{stack.console_url}/mcp")
    for scenario in SCENARIOS:
        ran = node(*suite, *options, "--scenario", scenario, "-o", tmp_path / scenario, token=token)
        [report] = (tmp_path / scenario).rglob("checks.json")
        checks = json.loads(report.read_text())
        failed = {each["name"] for each in checks if each["status"] in ("FAILURE", "WARNING")}
        assert failed <= NOT_APPLICABLE, ran.stdout
        assert any(each["status"] == "SUCCESS" for each in checks), scenario
