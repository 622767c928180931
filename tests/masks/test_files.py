import os
from functools import partial

import pytest

from apps.console.approvals import workflow
from apps.core.actions import agreed
from apps.core.actors import AGENT, OPERATOR, SCHEDULER
from apps.core.errors import Refusal
from apps.core.surfaces import Account
from apps.publishing.tools import submit_page
from apps.retention import actions, sentence
from apps.tables import rises
from apps.tables.catalog import Label
from apps.tables.reading import ReadOptions
from apps.tables.tools.importing import import_file
from apps.workspace import briefing, downloads, file_masks, files, notes
from apps.workspace.actions import write_file
from apps.workspace.code_apps.deploy_requests import DEPLOY
from apps.workspace.code_apps.releases import Bundle
from apps.workspace.jobs import actions as job_actions
from apps.workspace.jobs import runner
from apps.workspace.jobs.actions import JOB
from apps.workspace.jobs.scripts import Script
from apps.workspace.tools import read_file
from tests.masks.conftest import CONFIDENTIAL, MEMBER, VIEWER, label, leaked, outcome
from tests.retention.conftest import add_policy, run_policy
from tests.workspace.conftest import agent_service, put, workspace  # noqa: F401

pytestmark = pytest.mark.usefixtures("workspace")


@pytest.fixture
def shown(put, as_agent):  # noqa: F811
    def read(name, text, start=0):
        return outcome(file_masks.excerpt, put(name, text).resolve(), start, 10_000, by=AGENT)

    return read


def may_fetch(download):
    def may(by):
        return "masked for you" not in outcome(downloads.require_fetchable, download, by=by)

    return [by.name for by in (VIEWER, MEMBER, OPERATOR) if may(by)]


@pytest.mark.parametrize(
    ("name", "text"),
    [
        ("uploads/a.csv", "team,salary\nSales,4321\n"),
        ("uploads/a.csv", "\ufeffGehälter 2026;;\r\n\r\nTeam;Ort;Gehalt\r\nSales;Ulm;4321\r\n"),
        ("uploads/a.csv", "salary\n4321\n"),
        ("uploads/a.txt", "team\tsalary\nSales\t4321\n"),
        ("scratch/answer", '{"data": [{"team": "Sales", "salary": 4321}]}'),
        ("scratch/out.txt", " team  | salary\n-------+-------\n Sales |   4321\n(1 row)\n"),
        ("scratch/old.csv", "id,team,points\n7,Sales,4321\n"),
    ],
)
def test_a_file_with_a_closed_column_is_not_shown(staff, shown, name, text):
    assert "Import it, and query the table" in shown(name, text)


def test_a_file_of_open_data_is_shown_as_it_is(staff, shown):
    for name, text in {
        "uploads/orders.csv": "id,city,country,freight\n1,Reims,France,32.38\n",
        "drafts/about.md": "Write to press@example.com, of the ﬁrm.\nSalary, and such.\n",
    }.items():
        assert shown(name, text) == repr(text)


def test_closed_values_in_prose_are_masked_and_never_written_back(staff, shown, put):  # noqa: F811
    prose = "Mail ana@example.com: Support got 64,321,987 for the Quince, and a medlar."
    assert shown("uploads/note.txt", prose) == repr(
        "Mail [masked]: Support got [masked] for the [masked], and a [masked]."
    )
    assert shown("drafts/a.md", "A quince.", start=4) == repr("[masked].")
    with pytest.raises(Refusal, match=r"would replace values in drafts/a\.md"):
        write_file("drafts/a.md", "A ripe [masked].", by=AGENT)


def test_an_export_has_real_values_for_members_and_is_closed_to_the_agent(
    staff, as_agent, settings
):
    download, left_out = vars(downloads.export_download("hr.staff", "staff.csv", by=AGENT)).values()
    path = settings.HOME.downloads / "staff.csv"
    assert (leaked(path.read_text()), left_out) == (list(CONFIDENTIAL), ["tree"])
    assert may_fetch(download) == ["max", "operator"]
    downloads.withdraw_download(download.pk, by=OPERATOR, confirm=agreed)
    for read in (read_file, submit_page, partial(import_file, table="hr.copy")):
        with pytest.raises(Refusal, match="is for staff"):
            read(str(path))
    again = downloads.add_download("staff.csv", by=OPERATOR)
    assert (again.label, again.pk > download.pk) == ("confidential", True)


def test_an_export_that_cannot_be_registered_leaves_no_file(staff, as_agent, settings):
    with pytest.raises(Refusal, match="Shorten it"):
        downloads.export_download("hr.staff", f"{'deep' * 50}/" * 8 + "staff.csv", by=AGENT)
    assert not list(settings.HOME.downloads.glob("deep*"))


def test_a_view_that_fails_in_an_export_quotes_no_value(staff, run, as_agent):
    run("CREATE VIEW hr.v AS SELECT fruit::int FROM hr.orders")
    run("CREATE VIEW hr.w AS SELECT fruit::jsonb FROM hr.orders")
    for view in "vw":
        assert not leaked(outcome(downloads.export_download, f"hr.{view}", "v.csv", by=AGENT))


@pytest.mark.parametrize("source", ["hr.orders", "hr.counted() AS crates"])
def test_raising_a_label_closes_the_exports_of_the_column_and_ends_their_links(
    staff, run, settings, source
):
    body = "SELECT crates FROM hr.orders"
    run(f"CREATE FUNCTION hr.counted() RETURNS SETOF int AS '{body}' LANGUAGE sql")
    run(f"CREATE VIEW hr.crates AS SELECT crates FROM {source}")
    surface, settings.SURFACE = settings.SURFACE, Account.AGENT
    download, _ = vars(downloads.export_download("hr.crates", "crates.csv", by=AGENT)).values()
    settings.SURFACE = surface
    os.chown(settings.HOME.downloads / "crates.csv", settings.HOME.workspace.stat().st_uid, -1)
    assert may_fetch(download) == ["vera", "max", "operator"]
    token = downloads.share_download(download.pk, 1, by=OPERATOR).url.split("/")[-2]
    assert downloads.linked(token) == download
    mark = rises.latest()
    label("hr.orders.crates", "confidential")
    assert "crates.csv has hr.orders.crates" in str(rises.consequences(rises.since(mark)))
    assert may_fetch(download) == ["max", "operator"]
    with pytest.raises(Refusal, match="its label has"):
        downloads.linked(token)


def test_any_other_file_is_for_members_until_an_admin_opens_it(staff, put, console):  # noqa: F811
    put("downloads/a.txt", "Seven crates.")
    download, admin = downloads.add_download("a.txt", by=OPERATOR), console("admin")
    viewer = console("viewer")
    assert may_fetch(download) == ["max", "operator"]
    assert f"{download.pk}/a.txt" not in viewer.get("/agent/files/").text
    address = f"/agent/files/{download.pk}/label/"
    assert console("member").post(address, {"label": "internal"}).status_code == 403
    admin.post(address, {"label": Label.INTERNAL})
    assert viewer.get(f"/downloads/{download.pk}/a.txt").status_code == 200
    put("downloads/a.txt", "Seven crates of loquat.")
    assert viewer.get(f"/downloads/{download.pk}/a.txt").status_code == 403
    assert "for members and admins" in viewer.get("/agent/files/").text
    assert may_fetch(download) == ["operator"]


@pytest.mark.parametrize(
    ("text", "options"),
    [
        ("team,born\nSales,01/02/1981\n", {}),
        ("team,fruit\nSales,quince,81234567\nSales,medlar\n", {}),
        ("team,points\nSales,81234567\nSales,1\nSales,2\nSales,quince\n", {}),
        ("team,fruit\nSales,quince\nSales,medlar\n", {"header_line": 2}),
        ("quince,81234567\nmedlar,64321987\n", {}),
    ],
)
def test_the_agents_import_quotes_no_cell(load, as_agent, text, options):
    told = outcome(load, text, "hr.new", by=AGENT, reading=ReadOptions(**options))
    assert not leaked(told, [*CONFIDENTIAL, "1981"])
    assert "shaped like" in told or "seems to name the columns" in told


@pytest.mark.parametrize("options", [{"header_line": 1, "last_line": 2}, {"last_line": 2}])
def test_the_agent_cannot_make_a_title_the_name_of_a_column(load, as_agent, options):
    text = "Pay of Medlar Quince,\nMay,\n\nteam,points\nSales,1\nSales,2\n"
    assert not leaked(outcome(load, text, "hr.new", by=AGENT, reading=ReadOptions(**options)))


def test_a_jobs_output_is_for_those_from_whom_nothing_is_masked(staff):
    run = runner.ScriptRun(job="a", slot=runner.ScriptOutput(run="a", text="").at, sha256="")
    runner.ScriptOutput(run=run.id, text="sapote").save(runner.installation.current())
    told = [job_actions.with_output([run], by=by)[0].output for by in (AGENT, MEMBER, OPERATOR)]
    assert told == [job_actions.WITHHELD, job_actions.WITHHELD, "sapote"]


def test_a_cleanups_cutoff_is_masked_where_it_is_a_value(staff, run, console):
    run("ALTER TABLE hr.staff ADD salary int DEFAULT 81234567")
    policy = add_policy("keep the newest 1 rows of hr.staff", column="salary")
    assert not leaked(actions.show_policy(policy.pk, by=VIEWER))
    assert not leaked(console("viewer").get(policy.get_absolute_url()).text)
    told = [actions.show_policy(policy.pk, by=by).cutoff for by in (VIEWER, MEMBER)]
    assert told == ["masked", "81234567"]


def test_a_cleanup_cannot_count_rows_by_a_masked_date(staff, run):
    run("ALTER TABLE hr.staff ADD date_of_birth date DEFAULT '1981-02-03'")
    draft = sentence.parse("delete rows from hr.staff older than 40 years", column="date_of_birth")
    policy = actions.add_policy(draft, by=OPERATOR)
    for attempt in (
        lambda: actions.preview_policy(draft, by=AGENT),
        lambda: actions.add_policy(draft, by=AGENT),
        lambda: actions.show_policy(policy.pk, "2021-01-01", by=AGENT),
    ):
        with pytest.raises(Refusal, match="date_of_birth is masked for you"):
            attempt()
    assert actions.preview_policy(draft, by=MEMBER).preview.rows > 0


def test_notes_are_masked_for_each_reader(staff, console):
    notes.append_memory("Row one has quince and sapote")
    notes.append_progress("Mended quince and sapote", "agent")
    for role, seen in (("viewer", []), ("member", ["quince"]), ("admin", ["quince", "sapote"])):
        client = console(role)
        for address in ("/agent/notes/", "/agent/notes/progress/"):
            assert leaked(client.get(address).text, ["quince", "sapote"]) == seen
    assert "Row one has [masked] and [masked]" in briefing.read_briefing(by=AGENT)
    briefing.write()
    written = files.root() / briefing.NAME
    text = written.read_text()
    written.unlink()  # It is this process's, so a later test's agent could not open it.
    assert "Row one has quince and sapote" in text


def test_the_store_keeps_outputs_and_other_conversations_from_the_masked_agent(staff, cli):
    for key in ("exec:a", "audit:a"):
        runner.installation.current().set(key, "sapote")
        assert "masked for you" in cli.refusal("--as", "agent", "store", "get", key)
    assert cli.run("store", "get", "exec:a")["value"] == "sapote"


def test_a_script_that_holds_a_value_is_withheld_in_its_review(staff):
    script = Script(
        file="a.sh",
        text="# schedule: daily\necho quince",
        schedule="0 3 * * *",
        timezone="UTC",
        timeout=60,
    )
    asked = workflow.file(JOB, script, JOB.prepare(script), by=AGENT)
    told = [JOB.why_withheld(JOB.details_of(asked), asked, by=by) for by in (VIEWER, MEMBER)]
    assert list(map(bool, told)) == [True, False]


def test_a_cleanups_history_keeps_no_value_that_a_trigger_quoted(staff, run):
    run("""
        CREATE FUNCTION hr.no() RETURNS trigger LANGUAGE plpgsql
            AS $$ BEGIN RAISE 'Keep %', OLD.fruit; END $$;
        CREATE TRIGGER no BEFORE DELETE ON hr.staff FOR EACH ROW EXECUTE FUNCTION hr.no()
    """)
    policy = add_policy("keep the newest 2 rows of hr.staff", column="id")
    assert "Keep quince" in outcome(run_policy, policy, by=OPERATOR)
    assert "hr.no raised an error" in outcome(run_policy, policy, by=SCHEDULER)
    assert [leaked(each.message) for each in policy.runs.all()] == [[], []]


@pytest.mark.parametrize(
    "schema",
    [
        "CREATE UNIQUE INDEX ON hr.orders (fruit)",
        "SELECT fruit::int FROM hr.orders",
        "DO $$ BEGIN RAISE '%', (SELECT min(fruit) FROM hr.orders); END $$",
    ],
)
@pytest.mark.parametrize("tree", ["confidential", "restricted"])
def test_the_check_of_an_apps_schema_quotes_no_value(staff, schema, tree):
    label("hr.staff.tree", tree)
    manifest = "title: Desk\nsurface: console\ndatabase: console_db\n"
    app = Bundle(name="desk", files={"app.yaml": manifest, "urls.py": "", "schema.sql": schema})
    told = outcome(DEPLOY.prepare, app)
    assert told.startswith("schema.sql")
    assert not leaked(told)
