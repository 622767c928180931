from playwright.sync_api import expect

REPORT = """---
title: Best countries
slug: best-countries
---
```sql report
select country, sum(score) as score from nw.scores group by 1 order by 2 desc
```
"""
SCORES = """
CREATE TABLE IF NOT EXISTS scores (customer_id text PRIMARY KEY, country text, score bigint);
"""
FILL = """
INSERT INTO nw.scores SELECT customer_id, country, count(order_id)
FROM nw.customers LEFT JOIN nw.orders USING (customer_id) GROUP BY 1, 2
"""


def test_an_agent_does_a_days_work_and_staff_see_each_step(stack, agent, trade, owner_page):
    for name, rows in (("customers", 90), ("orders", 800)):
        owner_page.goto(f"{stack.console_url}/agent/files/")
        owner_page.get_by_label("File", exact=True).set_input_files(trade.folder / f"{name}.csv")
        owner_page.get_by_role("button", name="Upload").click()
        expect(owner_page.get_by_text(f"The agent has it, as uploads/{name}.csv")).to_be_visible()
        assert (
            agent.do("import_file", path=f"uploads/{name}.csv", table=f"nw.{name}")["rows"] == rows
        )
    agent.do("apply_schema", app="nw", sql=SCORES)
    agent.do("write", sql=FILL)
    asked = agent.do("submit_page", path="drafts/best.md", markdown=REPORT)
    assert "may not decide" in agent.refusal("approve", request=asked["request"])
    mistake = agent.do("write", sql="DELETE FROM nw.scores")
    assert agent.do("undo", change=mistake["change"])["restored"] == 90
    assert agent.do("query", sql="SELECT sum(score) FROM nw.scores")["rows"] == [["800"]]
    [request] = agent.do("list_requests", request=asked["request"])["requests"]
    assert request["state"] in ("waiting", "held")

    owner_page.goto(stack.console_url)
    owner_page.get_by_role("link", name="What the agent did").click()
    steps = [
        "Imported 90 rows into nw.customers",
        "Imported 800 rows into nw.orders",
        "Applied the schema of nw",
        "INSERT 0 90",
        f"Request {asked['request']} waits for an admin",
        "may not decide on requests",
        "DELETE 90",
        "Undone: 90 rows",
    ]
    feed = owner_page.get_by_role("list", name="What the agent did")
    expect(feed.get_by_role("listitem")).to_contain_text(steps[::-1])
    feed.get_by_role("link", name=f"Request {asked['request']}").click()
    expect(owner_page.get_by_role("heading", name="Best countries", level=1)).to_be_visible()
    stack.run("reject", asked["request"])
