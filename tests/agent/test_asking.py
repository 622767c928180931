"""Checking before asking, and asking about a page that is live."""

import httpx

from tests.installation import eventually
from tests.workspace import desk

PAGE = "---\ntitle: Stock\nslug: stock\n---\n{}\n\n```sql report\nSELECT sum(n) FROM stock.t\n```"


def requests(stack):
    with stack.superuser("console_db") as owner:
        return owner.execute("SELECT count(*) FROM approvals_request").fetchone()[0]


def test_a_page_is_checked_published_refreshed_and_rolled_back(stack, agent, owner_page):
    def approve(tool, shows, **arguments):
        stack.run("approve", agent.do(tool, **arguments)["request"])
        eventually(lambda: shows in httpx.get(f"{stack.site_url}/stock/").text)

    rows = "n,email\n4100,quill@example.com\n"
    agent.do("import_file", path="t.csv", content=rows, table="stock.t")
    before, draft = requests(stack), {"path": "drafts/stock.md", "check": True}
    leaky = agent.do("submit_page", markdown=PAGE.format("Ask quill@example.com."), **draft)
    assert (leaky["ok"], "stock.t.email" in leaky["findings"][0]) == (False, True)
    assert "quill" not in str(leaky)
    closed = PAGE.replace("sum(n)", "email")
    assert "is confidential" in agent.refusal("submit_page", markdown=closed, **draft)
    assert agent.do("submit_page", markdown=PAGE.format("Counted."), **draft)["ok"]
    file = desk.put(stack.home, "scratch/stock.md", PAGE.format("Counted."))
    assert stack.run("--as", "agent", "page", "submit", file, "--check")["ok"]
    assert stack.run("page", "submit", file, "--check")["ok"]
    assert requests(stack) == before
    assert not (stack.home.workspace / "drafts/stock.md").exists()
    assert "Check a page" in owner_page.request.get(f"{stack.console_url}/agent/activity/").text()

    approve("submit_page", "4,100", path="drafts/stock.md", markdown=PAGE.format("Counted."))
    assert "See `list_pages`." in agent.refusal("change_page", slug="stock", action="rollback")
    agent.do("write", sql="UPDATE stock.t SET n = 5200")
    approve("change_page", "5,200", slug="stock", action="refresh")
    history = agent.do("list_pages", slug="stock")
    assert [(r["revision"], "live" in r) for r in history["revisions"]] == [(2, True), (1, False)]
    assert history["markdown"] == {"stock.md": PAGE.format("Counted.")}
    approve("change_page", "4,100", slug="stock", action="rollback", revision=1)
    assert "stock" in [page["slug"] for page in agent.do("list_pages")["pages"]]
    stack.run("page", "unpublish", "stock")


def test_code_is_checked_by_the_tool_and_by_the_command(stack, agent):
    before = requests(stack)
    agent.do("write_file", path="jobs/checked.py", content="# schedule: daily\nprint(\n")
    assert "checked.py, line 2" in agent.refusal("submit_code", path="jobs/checked.py", check=True)
    agent.do("write_file", path="jobs/checked.py", content="# schedule: daily\n# \u200b\n")
    hidden = stack.attempt("--as", "agent", "job", "submit", "checked.py", "--check")
    assert (hidden.returncode, "U+200B" in hidden.stdout) == (1, True)

    agent.do("new_app", name="checked", surface="console")
    assert agent.do("submit_code", path="apps/checked", check=True)["ok"]
    assert stack.run("--as", "agent", "app", "deploy", "checked", "--check")["ok"]
    assert agent.do("describe", name="checked")["tables"] == []
    assert requests(stack) == before


def test_a_secret_is_asked_for(stack, agent):
    asked = agent.do("ask_for_secret", name="asked", type="bearer", reason="For the CRM.")
    assert (asked["state"], "must enter the value" in asked["summary"]) == ("held", True)
    stack.run("reject", asked["request"])
    listed = agent.do("list_requests")
    assert "rejected" in listed["summary"]
    assert {"message", "reason", "decided_by", "decided_at"} <= listed["requests"][0].keys()
