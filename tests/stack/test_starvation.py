"""On the running installation, nobody's slow or forgotten work stops the others'."""

from concurrent.futures import ThreadPoolExecutor, as_completed
from itertools import islice
from subprocess import PIPE, Popen

import httpx2

from apps.core.surfaces import Role
from apps.stack import runtime
from tests.agent.conftest import conversation
from tests.installation import as_user, eventually

LEAK = """
import contextlib, sys, psycopg
held = []
with contextlib.suppress(psycopg.OperationalError):
    for _ in range(106):
        held.append(psycopg.connect(host=sys.argv[1], dbname="console_db", user="bulkhead_agent"))
        held[-1].execute("SELECT 1")
print(len(held), flush=True)
sys.stdin.read()
"""
ASLEEP = "FROM pg_stat_activity WHERE wait_event = 'PgSleep'"


def test_slow_queries_past_the_limit_are_refused_and_the_console_answers(stack, owner_page):
    owner_page.goto(f"{stack.console_url}/sql/")
    token = owner_page.locator("[name=csrfmiddlewaretoken]").first.input_value()
    cookies = {each["name"]: each["value"] for each in owner_page.context.cookies()}
    forms = [
        {"query": f"select {n}, pg_sleep(29)", "csrfmiddlewaretoken": token} for n in range(24)
    ]
    with (
        httpx2.Client(base_url=stack.console_url, cookies=cookies, timeout=60) as client,
        ThreadPoolExecutor(24) as pool,
        stack.superuser("postgres") as operator,
    ):
        sent = [pool.submit(client.post, "/sql/", data=form) for form in forms]
        for refused in islice(as_completed(sent), 22):
            assert "You have 2 queries under way" in refused.result().text
        assert client.get("/").status_code == client.get("/tables/").status_code == 200
        eventually(lambda: operator.execute(f"SELECT {ASLEEP}").rowcount == 2, 10)

        owner_page.goto(f"{stack.console_url}/sessions/")
        for _ in range(2):
            owner_page.get_by_role("row", name="olive").get_by_role("button").first.click()
            owner_page.locator("form:has([name=confirmed]) button").first.click()
            owner_page.get_by_text("Ended session").wait_for()
        eventually(lambda: not operator.execute(f"SELECT {ASLEEP}").rowcount, 10)


def test_an_agent_that_leaks_connections_stops_nobody_not_even_its_own_tools(stack):
    user = Role.AGENT.value if stack.home.isolated else None
    program = runtime.of(stack.home)
    leak = [program.python, "-c", LEAK, stack.home.socket_dir]
    options = {"env": program.environment, "cwd": "/", "text": True, **as_user(user)}
    with Popen(leak, stdin=PIPE, stdout=PIPE, **options) as leaking:
        assert 50 < int(leaking.stdout.readline()) < 106
        assert httpx2.get(f"{stack.console_url}/-/ready").status_code == 200
        with conversation(stack) as agent:
            eventually(lambda: not agent.attempt("query", sql="select 1").is_error, 30)
        assert stack.run("verify")["ok"]


def test_the_maintenance_service_keeps_watch(stack):
    stack.psql("bulkhead_agent", "site_db", "ALTER ROLE bulkhead_agent SET work_mem = '77MB'")
    log = stack.home.logs / "maintenance.log"
    eventually(lambda: "bulkhead_agent has its own default for work_mem" in log.read_text())
    assert stack.psql("bulkhead_agent", "site_db", "SHOW work_mem").stdout == "16MB\n"
