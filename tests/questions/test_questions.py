"""The SQL page, saved questions, and summaries by clicking."""

import re

import pytest

from apps.core.actors import OPERATOR
from apps.questions import parameters, summaries
from apps.questions.models import Question
from apps.tables import queries
from apps.tables.rows.selection import RowSelection
from tests.grid.conftest import DEALS, VIEWER
from tests.tables.labelling import decide

pytestmark = pytest.mark.usefixtures("crm")
ABOVE = "select title from crm.deals where amount > :least order by id"


def cells(response):
    return [cell for line in response.context["lines"] for cell, _ in line]


def test_parameters_are_found_only_where_they_are_meant():
    query = """select :a, x::int, ':no', ":no", x[1:n], x[:n], array[:b], $$ :no $$, :A -- :no"""
    assert parameters.names(query) == ["a", "b"]


@pytest.mark.parametrize("value", ["it's", "'); drop table crm.deals; --", "a\\", "$$", ":v", "%s"])
def test_a_parameters_value_stays_a_value(console, value):
    asked = {"query": "select :v || '', e'x', :none::int", "parameter:v": value}
    assert cells(console("viewer").post("/sql/", asked)) == [value, "x", None]


def test_a_saved_question_opens_with_its_values_and_only_reads(console, run):
    member, viewer = console("member"), console("viewer")
    form = {"query": ABOVE, "parameter:least": "100", "title": "Big", "save": "new"}
    own = member.post("/sql/", form).url
    shared = member.post("/sql/", form | {"is_shared": "on"}).url
    assert viewer.get(own).status_code == 404
    assert cells(viewer.get(shared)) == ["Roof"]
    assert cells(viewer.get(shared, {"least": "0"})) == ["Roof", "étage"]

    wiping = member.post("/sql/", form | {"query": "delete from crm.deals", "write": "on"}).url
    assert member.get(wiping, {"write": "on"}).context["form"].errors
    assert run("SELECT count(*) FROM crm.deals") == [(4,)]

    edit = form | {"is_shared": "on", "save": "same", "revision": 1, "title": "Large"}
    assert "Only a member" in viewer.post(shared, edit).text
    assert member.post(shared, edit).status_code == 302
    assert "has saved this meanwhile" in member.post(shared, edit | {"title": "Huge"}).text
    assert Question.objects.get(is_shared=True).title == "Large"


def test_a_download_has_the_whole_result_under_the_readers_masks(console):
    decide("crm.firms.motto", "confidential")
    query = "select n, motto, '=1+1' from generate_series(1, 5000) n, crm.firms where id = 85"
    body = console("viewer").post("/sql/", {"query": query, "download": "csv"}).getvalue().decode()
    assert len(body.splitlines()) == 5001
    assert re.fullmatch(r"5000,masked:\w+,'=1\+1", body.splitlines()[-1])


def test_the_history_is_each_persons_own(console):
    member, admin = console("member"), console("admin")
    for query in ("select 1", "select 2", "select 1"):
        member.post("/sql/", {"query": query})
    past = list(member.get("/sql/").context["history"])
    assert [each.query for each in past] == ["select 1", "select 2"]
    assert "select 2" not in admin.get("/sql/", {"past": past[1].pk}).text


@pytest.mark.parametrize("by", [OPERATOR, VIEWER], ids=lambda by: by.name)
def test_a_summarys_sql_gives_its_figures_to_whoever_runs_it(run, by):
    decide("crm.firms.motto", "restricted")
    run("INSERT INTO crm.firms VALUES (1, 'Zebra')")
    run(
        "INSERT INTO crm.deals (firm_id, amount, due) "
        "VALUES (1, 5, '2026-02-28'), (7, 1, '2026-02-02')"
    )

    def figures(rows="", **summary):
        asked = summaries.Summary(**summary), RowSelection.parse(rows)
        written = summaries.write_summary(DEALS, *asked, by=by)
        found = queries.read_sql(written.query, by=by).rows
        return written.title, sorted(" ".join(map(str, row)) for row in found)

    assert figures() == ("Number of deals", ["6"])
    assert figures("empty:due=no", measure="sum", of="amount", split="firm_id", dated="due") == (
        "Sum of amount by firm per month",
        [
            "2026-01-01 García Tiles 1200.5",
            "2026-02-01 Zebra -20",
            "2026-02-01 Zebra 5",
            "2026-02-01 acme 81",
        ],
    )
    assert figures("q=garcia", measure="max", of="amount", split="stage")[1] == ["Won 1200.5"]
