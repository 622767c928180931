"""Northwind's CSV files become a public report."""

from playwright.sync_api import expect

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
