import re

import pytest

from apps.core.actors import OPERATOR
from apps.core.errors import Refusal
from apps.publishing import rendering
from apps.tables import importing
from apps.tables.names import TableName
from tests.publishing.conftest import BY_COUNTRY, folder, manuscript, report


def page(body):
    [only] = rendering.render(manuscript(body)).pages
    return only


def rows(html):
    found = re.findall(r"<tr>(<td.*?)</tr>", html)
    return [re.findall(r"<td[^>]*>(.*?)</td>", row) for row in found]


def test_a_report_is_replaced_by_its_result_and_plain_sql_is_shown(crm):
    indented = report().replace("\n", "\n  ")
    made = page(f"- In a list:\n\n  {indented}\n```sql\nselect 1\n```\n<script>x()</script>")
    assert rows(made.body) == [["Peru", "1"], ["Spain", "2"]]
    assert made.files == {"news-1.csv": "country,customers\r\nPeru,1\r\nSpain,2\r\n"}
    assert 'href="news-1.csv"' in made.body
    assert "select 1" in made.body
    assert "crm." not in made.model_dump_json()
    assert "x()" not in made.body


def test_small_groups_are_in_neither_the_chart_nor_the_table_nor_the_file(crm):
    made = page(report(options="chart=bar min_group=customers:2")).model_dump_json()
    assert made.count("Spain") > 3
    assert "Peru" not in made


def test_values_of_every_type_and_empty_results_are_shown(db):
    values = """true, null::int, ''::text, date '2024-02-29', array[1, 2], '{"a": 1}'::jsonb,
                interval '1 day', 0.1::float8 + 0.2, 'infinity'::date, 100 || '%'"""
    assert rows(page(report(f"select {values}")).body) == [
        [
            "Yes",
            "",
            "",
            "2024-02-29",
            "{1,2}",
            "{&quot;a&quot;: 1}",
            "1 day",
            "0.3000",
            "infinity",
            "100%",
        ]
    ]
    assert "no rows" in page(report("select 'a' as x, 1 as y where false", "chart=line")).body


def test_a_fault_is_given_with_its_line_and_no_query_goes_out_as_text(crm, subtests):
    for body, message in {
        "Hi\n\n" + report("select nope from crm.customers"): r"line 7: column \"nope\" does not",
        report("select 1 from customers"): "Name a table with its app",
        report("select 1 from\xa0crm.customers"): "has a no-break space",
        report("select \u2018a\u2019"): "has a left single quotation mark",
        report(" "): "no query",
        f"<details>\n{report()}</details>": "would be published as text",
        f"    ```sql report\n    {BY_COUNTRY}\n    ```": "would be published as text",
        f"```sql report {BY_COUNTRY}```": "would be published as text",
        f"```text\nnever closed\n\n{report()}": "line 5: This block is never closed",
        f'<div title="\n\n{report()}\n">': "hides this report",
        f"<div><!--\n\n{report()}": "hides this report",
        "<div>" * 20_001: "more than 20,000 HTML tags",
        "".join(f"<p><b title={n}>" for n in range(3000)): "too many HTML tags such as <b> open",
        report() * 201: "At most 200 reports",
    }.items():
        with subtests.test(body[:40]), pytest.raises(Refusal, match=message):
            page(body)


def test_a_report_can_be_commented_out_or_quoted(db):
    made = page(f"<!--\n{report()}-->\n\n````markdown\n{report('select 2')}````")
    assert (made.files, "crm" in made.body, "select 2" in made.body) == ({}, False, True)


def test_northwind(db, northwind):
    for name in ("customers", "orders", "order_details"):
        with (northwind / f"{name}.csv").open("rb") as file:
            order = importing.ImportOptions(table=TableName("crm", name))
            importing.import_file(file, f"{name}.csv", order, by=OPERATOR)
    revenue = """select country, sum(unit_price * quantity * (1 - discount)) as revenue
                 from crm.customers join crm.orders using (customer_id)
                 join crm.order_details using (order_id) group by 1 order by 2 desc"""
    made = rendering.render(manuscript(report(revenue) + report(options="min_group=customers:5")))
    shown = rows(made.pages[0].body)
    assert shown[0] == ["USA", "245,584.61"]
    assert len(shown) == 21 + 7
    assert made.findings == []


def test_a_fault_in_a_folder_is_given_with_the_line_of_its_file(db):
    text = f"---\ntitle: A\n---\n{report('select nope')}"
    with pytest.raises(Refusal, match=r"^a\.md, line 4: "):
        rendering.render(folder(a=text))
