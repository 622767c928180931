"""CSV files become a public report, on the running stack and in a real browser."""

import httpx
from playwright.sync_api import expect

from tests import sample
from tests.installation import eventually
from tests.stack import packaging

REPORT = """\
---
title: Revenue by country
slug: trade-revenue
---
```sql report decimals=2
select country, sum(unit_price * quantity * (1 - discount)) as revenue
from trade.customers
join trade.orders using (customer_id)
join trade.order_details using (order_id)
group by 1 order by 2 desc
```
"""
FACTS = """
select (select sum(freight) from trade.orders),
       (select count(*) from trade.customers where postal_code like '0%')
"""


def test_three_files_become_a_report(stack, trade, owner_page, tmp_path):
    for name, rows in sample.ROWS.items():
        file, table = trade.folder / f"{name}.csv", f"trade.{name}"
        assert stack.run("table", "import", file, "--table", table)["rows"] == rows
    assert stack.run("sql", FACTS)["rows"] == [[str(trade.freight), 10]]

    owner_page.get_by_role("link", name="Tables").first.click()
    owner_page.locator("a[href*=trade]", has_text="customers").first.click()
    expect(owner_page.get_by_role("row", name="C005X")).to_contain_text("05021")

    (tmp_path / "revenue.md").write_text(REPORT)
    owner_page.goto(stack.run("page", "publish", tmp_path / "revenue.md")["url"])
    country, revenue = trade.best
    expect(owner_page.get_by_role("row", name=country)).to_contain_text(f"{revenue:,}")


def test_staff_do_the_same_in_the_console(stack, owner_page, tmp_path):
    page = owner_page
    packaging.import_in_the_console(page, tmp_path)

    page.get_by_role("link", name="Pages").first.click()
    page.get_by_role("link", name="New page").click()
    page.locator("[name=text]").fill(packaging.REPORT)
    page.get_by_role("button", name="Submit for review").click()
    approve = page.get_by_role("button", name="Approve", exact=True)
    expect(approve).to_be_visible()
    address = f"{stack.site_url}/sales/"
    assert httpx.get(address).status_code == 404

    approve.click()
    eventually(lambda: "1,234.50" in httpx.get(address).text)
