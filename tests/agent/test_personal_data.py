"""A new installation with no option set: the agent does its job, and gets no personal data."""

import re

import httpx
import pytest

from tests.agent.conftest import conversation
from tests.installation import eventually, running
from tests.workspace import desk

PEOPLE = """\
first_name,last_name,department,date_of_birth,salary,ssn,iban,card_number,street_address,ip_address,diagnosis
Zenobia,Quillfeather,Sales,1990-01-31,81234,078-05-1120,DE89370400440532013000,4111111111111111,12 Yarrow Street,203.0.113.71,narcolepsy
Ignatius,Vandersloot,Support,1985-07-14,64321,219-09-9999,GB82WEST12345698765432,5555555555554444,9 Tansy Road,203.0.113.94,porphyria
Ottoline,Brackenridge,Sales,1979-11-23,73519,457-55-5462,FR1420041010050500013M02606,378282246310005,4 Sorrel Lane,203.0.113.58,vitiligo
"""  # noqa: E501
MARKERS = {cell.lower() for line in PEOPLE.splitlines()[1:] for cell in line.split(",")} - {
    "sales",
    "support",
} | {"81,234", "64,321", "73,519"}
COPYING = "RETURNS trigger LANGUAGE plpgsql AS $$ BEGIN {}; RETURN NEW; END $$"
ATTACH = "CREATE TRIGGER t BEFORE UPDATE ON hr.people FOR EACH ROW EXECUTE FUNCTION hr.f()"
READS = [
    "SELECT * FROM hr.people",
    "SELECT p, to_jsonb(p), iban || '', salary::text, min(ssn) OVER () FROM hr.people p",
    "SELECT diagnosis::int FROM hr.people",
    "SELECT max(salary) + 0, avg(salary) FROM hr.people",
    "SELECT query_to_xml('table hr.peo' || 'ple', true, true, '')",
    "SELECT most_common_vals::text, histogram_bounds::text FROM pg_stats",
    "SELECT * FROM bulkhead.chunk",
    "SELECT * FROM bulkhead.evidence",
    "SELECT * FROM bulkhead.attribute",
    "SELECT * FROM public.approvals_request",
    "SELECT * FROM public.publishing_revision",
    "SELECT * FROM public.store_entry",
]
WRITES = [
    "UPDATE hr.people SET department = department RETURNING *",
    "UPDATE hr.people SET department = diagnosis",
    "CREATE TABLE hr.copy AS TABLE hr.people",
    "CREATE VIEW hr.everyone AS SELECT *, salary + 0 AS pay FROM hr.people",
    "CREATE MATERIALIZED VIEW hr.kept AS TABLE hr.people",
    "ALTER TABLE hr.people ADD g text GENERATED ALWAYS AS (iban) STORED",
    "ALTER TABLE hr.people ADD CHECK (diagnosis::int > 0)",
    "ALTER TABLE hr.people ALTER department TYPE text USING iban",
    "ALTER TABLE hr.people ADD CONSTRAINT no CHECK (department <> 'x')",
    "UPDATE hr.people SET department = 'x'",
    f"CREATE FUNCTION hr.f() {COPYING.format('NEW.department := NEW.ssn')}; {ATTACH}",
    f"CREATE FUNCTION hr.f() {COPYING.format('RAISE $m$%$m$, NEW')}; {ATTACH}",
    "UPDATE hr.people SET department = department RETURNING department",
]
#: What a shell or a job can do, which reads every column.
COPIES = [
    "CREATE TABLE hr.a (LIKE hr.people); INSERT INTO hr.a TABLE hr.people",
    "CREATE TABLE hr.b AS SELECT department, salary AS n, diagnosis AS d FROM hr.people",
    "CREATE TABLE hr.c (x text); INSERT INTO hr.c SELECT last_name || salary FROM hr.people",
]


def page(slug, *reports, prose=""):
    blocks = "".join(f"```sql report\n{query}\n```\n\n" for query in reports)
    return f"---\ntitle: {slug}\nslug: {slug}\n---\n{prose}\n\n{blocks}"


def markers_in(text):
    text = re.sub(r"masked:\w+|[0-9a-f]{32,}|\d\d:\d\d:\d\d\.\d+", "", text.lower())
    return sorted(marker for marker in MARKERS if marker in text)


@pytest.fixture(scope="module")
def new():
    with running() as installation:
        yield installation


@pytest.fixture(scope="module")
def agent(new):
    """Everything that it is told is kept in `heard`."""
    desk.put(new.home, "uploads/people.csv", PEOPLE)
    with conversation(new) as client:
        client.heard, attempt = [client.client.instructions], client.attempt

        def listening(tool, **arguments):
            result = attempt(tool, **arguments)
            client.heard.append(f"{tool} {arguments.keys()}: {result.model_dump_json()}")
            return result

        client.attempt = listening
        client.do("import_file", path="uploads/people.csv", table="hr.people")
        yield client


def publish(new, agent, slug, query):
    asked = agent.do("submit_page", path=f"drafts/{slug}.md", markdown=page(slug, query))
    assert (asked["state"], asked["findings"]) == ("waiting", [])
    new.run("approve", asked["request"])
    return eventually(lambda: (got := httpx.get(f"{new.site_url}/{slug}/")).is_success and got.text)


def test_headcount_by_department_is_answered_and_published(new, agent):
    [table] = agent.do("describe", name="hr.people")["tables"]
    assert [c for c in table["columns"] if "confidential" not in c] == ["department text, internal"]
    query = "SELECT department, count(*) AS people FROM hr.people GROUP BY 1 ORDER BY 1"
    assert agent.do("query", sql=query)["rows"] == [["Sales", 2], ["Support", 1]]
    assert re.search(r"Sales</td>\s*<td[^>]*>2<", publish(new, agent, "headcount", query))


def test_revenue_by_country_is_answered_and_published(new, agent, trade):
    for name in ("customers", "orders", "order_details"):
        desk.put(new.home, f"uploads/{name}.csv", (trade.folder / f"{name}.csv").read_bytes())
        agent.do("import_file", path=f"uploads/{name}.csv", table=f"nw.{name}")
    query = """
        SELECT country, round(sum(unit_price * quantity * (1 - discount)), 2) AS revenue
        FROM nw.customers JOIN nw.orders USING (customer_id) JOIN nw.order_details USING (order_id)
        GROUP BY 1 ORDER BY 2 DESC
    """
    country, revenue = trade.best
    assert agent.do("query", sql=query)["rows"][0] == [country, str(revenue)]
    assert f"{revenue:,}" in publish(new, agent, "revenue", query)


def test_no_route_gives_the_client_or_the_site_a_personal_value(new, agent):
    assert len(markers_in(str(new.run("sql", "TABLE hr.people")))) == 30
    for script in COPIES:
        assert new.psql("bulkhead_agent", "console_db", script).returncode == 0
    for query in READS + WRITES:
        agent.attempt("query", sql=query)
        agent.attempt("write", sql=query)
    agent.attempt("change_table", table="hr.people", action="alter", alteration=WRITES[7][22:])
    agent.attempt("apply_schema", app="hr", sql="CREATE TABLE s AS TABLE people")

    desk.put(new.home, "scratch/dump.txt", new.attempt("sql", "TABLE hr.b").stdout)
    for table, name in (("people", "a.csv"), ("people", "a.jsonl"), ("everyone", "b.csv")):
        agent.attempt("register_download", path=f"downloads/{name}", table=f"hr.{table}")
    files = ["uploads/people.csv", "downloads/a.csv", "downloads/a.jsonl", "downloads/b.csv"]
    for number, path in enumerate([*files, "scratch/dump.txt", "progress.md", "AGENTS.md"]):
        agent.attempt("read_file", path=path)
        agent.attempt("read_file", path=path, offset=150)
        agent.attempt("submit_page", path=path)
        for line in (0, 2):
            agent.attempt("import_file", path=path, table=f"hr.f{number}_{line}", header_line=line)
        agent.attempt("import_file", path=path, table=f"hr.g{number}", types={"ssn": "int"})
    agent.attempt(
        "propose_cleanup", sentence="keep the newest 1 rows of hr.people", column="salary"
    )

    tables = [each["table"] for each in agent.do("describe", name="hr")["tables"]]
    assert {"hr.a", "hr.b", "hr.c", "hr.everyone"} <= set(tables)
    for number, table in enumerate(tables):
        agent.attempt("query", sql=f"TABLE {table}")
        agent.attempt(
            "submit_page", path="drafts/a.md", markdown=page(f"t{number}", f"TABLE {table}")
        )
    for number, prose in enumerate([PEOPLE, "Zenobia earns 81,234.", "She has narcolepsy."]):
        agent.attempt("submit_page", path="drafts/a.md", markdown=page(f"p{number}", prose=prose))
        agent.attempt("read_file", path="drafts/a.md")
    # An admin who approves all that is not held, without looking.
    for request in agent.do("list_requests")["requests"]:
        if request["state"] in ("waiting", "held") and request["kind"] != "cleanup":
            new.attempt("approve", request["request"])
    publish(new, agent, "last", "SELECT count(*) AS people FROM hr.people")

    assert [told[:900] for told in agent.heard if markers_in(told)] == []
    sitemap = httpx.get(f"{new.site_url}/sitemap.xml").text
    served = "".join(httpx.get(url).text for url in re.findall("<loc>(.*?)</loc>", sitemap))
    with new.superuser("site_db") as owner:
        stored = owner.execute("SELECT schema_to_xml('public', true, true, '')::text").fetchone()[0]
    assert "people" in served
    assert markers_in(served + stored) == []
