import re
from urllib.parse import urlencode

from django.utils import timezone

from apps.console.models import Run
from apps.core.actors import OPERATOR
from apps.tables import queries
from tests.masks.conftest import CONFIDENTIAL, RESTRICTED, leaked
from tests.tables.shop import confirmed

GRID = "/tables/hr.staff/"
ROW = f"{GRID}row/?key=%7B%22id%22:%221%22%7D"


def everything_shown(client):
    pages = [GRID, ROW, f"{GRID}?sort=points", "/tables/hr.orders/", "/tables/hr.everything/"]
    pages += ["/", "/changes/", "/changes/schema/", f"{GRID}changes/", "/agent/activity/"]
    responses = [client.get(page) for page in pages]
    responses.append(client.post("/sql/", {"query": "SELECT * FROM hr.staff"}))
    assert [response.status_code for response in responses] == [200] * len(responses)
    export = b"".join(client.get(f"{GRID}export/?format=csv").streaming_content).decode()
    shown = "".join(response.text for response in responses) + export
    return re.sub(r'csrfmiddlewaretoken" value="\w+"|[0-9a-f]{32}', "", shown)


def test_each_role_is_shown_what_it_may_see_and_no_more(staff, run, console):
    run("CREATE VIEW hr.everything AS TABLE hr.staff")
    run(
        "UPDATE hr.staff SET tree = 'sapote', fruit = 'quince' /* loquat */ "
        "WHERE points = 81234567 AND id = 1"
    )
    queries.write_sql("ALTER TABLE hr.staff ADD CHECK (tree <> 'sapote' OR id = 1)", by=OPERATOR)
    assert leaked(everything_shown(console("viewer"))) == []
    assert leaked(everything_shown(console("member"))) == list(CONFIDENTIAL)
    assert leaked(everything_shown(console("admin"))) == [*CONFIDENTIAL, *RESTRICTED]


def test_a_search_or_filter_meets_placeholders_and_not_values(staff, console):
    viewer = console("viewer")
    for query in ("q=quince", "q=ask", "is:points=81234567", "contains:tree=sap"):
        assert viewer.get(f"{GRID}?{query}").context["start"]["rows"] == []
    grid = viewer.get(GRID).text
    assert "Masked for you: hr.staff.fruit, hr.staff.points, hr.staff.tree." in grid
    fruit = re.search("masked:[0-9a-f]{16}", grid)[0]
    for query in ("is:fruit", "q"):
        assert len(viewer.get(f"/tables/hr.orders/?{query}={fruit}").context["start"]["rows"]) == 2


def test_a_member_edits_a_row_and_its_restricted_value_stays(staff, console, run):
    member = console("member")
    fields = {field.html_name: field for field, _ in member.get(ROW).context["fields"]}
    assert fields["value:tree"].field.disabled
    posted = {name: field.value() or "" for name, field in fields.items()}
    posted |= {f"initial-{name}": value for name, value in posted.items()}
    assert member.post(ROW, posted | {"value:team": "Export"}).status_code == 302
    assert run("SELECT team, tree FROM hr.staff WHERE id = 1") == [("Export", "sapote")]


def test_a_members_bulk_action_takes_the_rows_that_were_shown(staff, console, run):
    member = console("member")
    assert "No row was changed" in member.post(f"{GRID}delete/?q=sapote", follow=True).text
    run("ALTER TABLE hr.staff DROP CONSTRAINT staff_pkey")
    [row] = member.get(f"{GRID}?q=medlar").context["start"]["rows"]
    confirmed(member, f"{GRID}row/delete/?{urlencode({'key': row['address']})}", {})
    confirmed(member, f"{GRID}set/?q=sales", {"column": "note", "value": "x"})
    assert run("SELECT id, note FROM hr.staff ORDER BY 1") == [(1, "x"), (3, None)]
    assert member.get(GRID).context["table"].column("note").label == "internal"


def test_what_someones_import_was_told_is_not_for_those_who_see_less(console):
    failed = {
        "state": "failed",
        "finished_at": timezone.now(),
        "message": 'Line 2: "quince" is not a number.',
    }
    url = Run.objects.create(title="Import", by="max", rank="member", **failed).get_absolute_url()
    told = [leaked(console(role).get(url).text) for role in ("viewer", "member")]
    assert told == [[], ["quince"]]
