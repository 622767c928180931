"""CSV files become a public report, on the running stack and in a real browser."""

import httpx
from playwright.sync_api import expect

from tests.installation import eventually
from tests.stack import packaging

REPORT = """\
---
title: Revenue by country
slug: northwind-revenue
---
```sql report decimals=2
select country, sum(unit_price * quantity * (1 - discount)) as revenue
from northwind.customers
join northwind.orders using (customer_id)
join northwind.order_details using (order_id)
group by 1 order by 2 desc
```
"""
FACTS = """
select (select sum(freight) from northwind.orders),
       (select count(*) from northwind.customers where postal_code like '0%')
"""


def test_northwind_becomes_a_report(stack, northwind, owner_page, tmp_path):
    for name, rows in {"customers": 91, "orders": 830, "order_details": 2155}.items():
        file, table = northwind / f"{name}.csv", f"northwind.{name}"
        assert stack.run("table", "import", file, "--table", table)["rows"] == rows
    assert stack.run("sql", FACTS)["rows"] == [["64942.69", 18]]

    owner_page.get_by_role("link", name="Tables").first.click()
    owner_page.locator("a[href*=northwind]", has_text="customers").first.click()
    expect(owner_page.get_by_role("row", name="ANATR")).to_contain_text("05021")

    (tmp_path / "revenue.md").write_text(REPORT)
    owner_page.goto(stack.run("page", "publish", tmp_path / "revenue.md")["url"])
    expect(owner_page.get_by_role("row", name="USA")).to_contain_text("245,584.61")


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
