"""On the running installation, nobody's slow or forgotten work stops the others'."""

from concurrent.futures import ThreadPoolExecutor, as_completed
from itertools import islice

import httpx2

from tests.installation import eventually

ASLEEP = "FROM pg_stat_activity WHERE wait_event = 'PgSleep'"


def test_slow_queries_past_the_limit_are_refused_and_the_console_answers(stack, owner_page):
    owner_page.goto(f"{stack.console_url}/sql/")
    token = owner_page.locator("[name=csrfmiddlewaretoken]").first.input_value()
    cookies = {each["name"]: each["value"] for each in owner_page.context.cookies()}
    form = {"query": "select pg_sleep(29)", "csrfmiddlewaretoken": token}
    with (
        httpx2.Client(base_url=stack.console_url, cookies=cookies, timeout=60) as client,
        ThreadPoolExecutor(24) as pool,
        stack.superuser("postgres") as operator,
    ):
        sent = [pool.submit(client.post, "/sql/", data=form) for _ in range(24)]
        for refused in islice(as_completed(sent), 22):
            assert "You have 2 queries under way" in refused.result().text
        assert client.get("/").status_code == client.get("/tables/").status_code == 200
        eventually(lambda: operator.execute(f"SELECT {ASLEEP}").rowcount == 2, 10)

        owner_page.goto(f"{stack.console_url}/sessions/")
        for _ in range(2):
            owner_page.get_by_role("row", name="olive").get_by_role("button").first.click()
            owner_page.get_by_text("Ended session").wait_for()
        eventually(lambda: not operator.execute(f"SELECT {ASLEEP}").rowcount, 10)


def test_the_maintenance_service_keeps_watch(stack):
    stack.psql("bulkhead_agent", "site_db", "ALTER ROLE bulkhead_agent SET work_mem = '77MB'")
    log = stack.home.logs / "maintenance.log"
    eventually(lambda: "bulkhead_agent has its own default for work_mem" in log.read_text())
    assert stack.psql("bulkhead_agent", "site_db", "SHOW work_mem").stdout == "16MB\n"
