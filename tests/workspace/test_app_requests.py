import pytest

from apps.console.approvals import asking
from apps.core.actors import OPERATOR, Actor, Rank
from apps.core.errors import Refusal
from apps.tables import querying
from apps.workspace.app_requests import DEPLOY
from apps.workspace.code_apps import sources
from apps.workspace.code_apps.releases import Bundle

MEMBER = Actor("max", Rank.MEMBER)


def site_app(schema="", database="console_site_db", **files):
    manifest = f"title: Poll\nsurface: site\ndatabase: {database}\n"
    return Bundle(
        name="poll", files={"app.yaml": manifest, "urls.py": "", "schema.sql": schema} | files
    )


@pytest.fixture
def leads(db):
    querying.write(
        "CREATE SCHEMA crm; CREATE TABLE crm.leads (code text);"
        "INSERT INTO crm.leads VALUES ('Zanzibar Holdings'); "
        "SELECT bulkhead.raise_label('crm.leads'::regclass, 'code', 'confidential')",
        by=OPERATOR,
    )


def test_the_review_lists_a_site_apps_tables_with_their_grants(workspace, console):
    sources.scaffold("contact", "site")
    request = asking.ask(DEPLOY, sources.read("contact"), by=MEMBER)
    text = DEPLOY.describe(DEPLOY.details_of(request))
    assert "app_contact.messages (id uuid NOT NULL, text text NOT NULL, created_at" in text
    assert "bulkhead_site: INSERT\n" in text
    review = console("admin").get(request.get_absolute_url()).text
    assert "<code>bulkhead_site</code> <span>INSERT</span>" in review
    assert "+def index(request):" in review


@pytest.mark.parametrize(
    ("bundle", "why"),
    [
        (site_app(database="console_db"), "submit a page with a `sql report` block"),
        (site_app("CREATE TABLE t AS TABLE crm.leads"), "submit a page with a `sql report` block"),
        (site_app("CREATE TABLE public.t (a text)"), "permission denied"),
        (site_app("CREATE SCHEMA x; CREATE TABLE x.t (a text)"), "names its own with no schema"),
        (site_app("CREATE TABLE t (a text DEFAULT version())"), "t.a cannot have the default"),
        (site_app("CREATE TABLE t (a regclass)"), "t.a cannot have the type"),
        (site_app("CREATE TABLE t (a int CHECK (a > 0))"), "more than an empty table"),
        (site_app("CREATE TABLE t (a serial)"), "Use a uuid"),
        (site_app("CREATE TABLE t (a int); INSERT INTO t VALUES (1)"), "more than an empty table"),
        (site_app('CREATE TABLE "A b" (a int)'), "lower-case"),
        (site_app("CREATE TABLE t (a int)", "site_db", **{"rows/t.csv": "a\nx"}), "rows/t.csv"),
        (site_app("CREATE TABLE t (a int)", **{"rows/t.csv": "a\n1"}), "in site_db"),
        (site_app(**{"views.py": "\ndef ("}), "views.py, line 2"),
    ],
)
def test_a_site_app_that_reaches_too_far_is_refused(leads, bundle, why):
    with pytest.raises(Refusal, match=why):
        DEPLOY.prepare(bundle)


def test_a_confidential_value_in_a_site_apps_files_is_a_finding(leads):
    proposal = DEPLOY.prepare(site_app(**{"templates/a.html": "<p>Zanzibar Holdings</p>"}))
    assert proposal.findings == [
        "A value of the confidential column crm.leads.code is in templates/a.html."
    ]


@pytest.mark.parametrize("name", ["json", "apps", "site", "class", "My-App", "../x", "a" * 21])
def test_a_name_that_would_clash_is_refused(workspace, name):
    with pytest.raises(Refusal, match="name"):
        sources.scaffold(name, "console")


@pytest.mark.parametrize("path", ["../x.py", "/x.py", "a/../b", "urls.py/x", "views.pyc"])
def test_a_request_cannot_name_a_path_outside_its_folder(path):
    with pytest.raises(Refusal, match=r"Rename|compiled"):
        site_app(**{path: ""})


def test_an_apps_folder_is_read_without_litter_or_links(workspace, put):
    made = sources.scaffold("tidy", "console")
    for litter in ("__pycache__/a.pyc", ".views.py.swp", "views.py~"):
        put(f"apps/tidy/{litter}", b"\xff")
    assert list(sources.read("tidy").files) == made
    with pytest.raises(Refusal, match="exists already"):
        sources.scaffold("tidy", "site")
    (workspace / "apps/tidy/more").symlink_to(workspace / "skills")
    with pytest.raises(Refusal, match="symbolic link"):
        sources.read("tidy")
