import pytest
from hypothesis import HealthCheck, example, given, settings
from hypothesis import strategies as st

from apps.console.approvals import workflow
from apps.core.actors import AGENT, OPERATOR, Actor, StaffRole
from apps.core.errors import Refusal
from apps.core.surfaces import Database, Role
from apps.store import installation
from apps.store.notifications import NOTICES, Notice
from apps.tables import queries
from apps.workspace import news
from apps.workspace.code_apps import deploy_requests, deployment, site_tables
from apps.workspace.code_apps.deploy_requests import DEPLOY
from apps.workspace.code_apps.releases import Bundle
from apps.workspace.models import App

MEMBER = Actor("max", StaffRole.MEMBER)


def site_app(schema="", database="console_site_db", **files):
    manifest = f"title: Poll\nsurface: site\ndatabase: {database}\n"
    return Bundle(
        name="poll", files={"app.yaml": manifest, "urls.py": "", "schema.sql": schema} | files
    )


@pytest.fixture
def leads(db):
    queries.write_sql(
        "CREATE SCHEMA crm; CREATE TABLE crm.leads (code text);"
        "INSERT INTO crm.leads VALUES ('Zanzibar Holdings'); "
        "SELECT bulkhead.raise_label('crm.leads'::regclass, 'code', 'confidential')",
        by=OPERATOR,
    )


def test_the_review_lists_a_site_apps_tables_with_their_grants(workspace, console):
    deploy_requests.new_app("contact", "site", by=OPERATOR)
    request = workflow.ask(DEPLOY, deploy_requests.read_app("contact"), by=MEMBER)
    text = DEPLOY.describe(DEPLOY.details_of(request))
    assert "app_contact.messages (id uuid NOT NULL, text text NOT NULL, created_at" in text
    assert "bulkhead_site: INSERT\n" in text
    review = console("admin").get(request.get_absolute_url()).text
    assert "<code>bulkhead_site</code> <span>INSERT</span>" in review
    assert "+def index(request):" in review


def test_a_site_app_that_reaches_too_far_is_refused(leads, subtests):
    for bundle, why in [
        (site_app(database="console_db"), "submit a page with a `sql report` block"),
        (site_app("CREATE TABLE t AS TABLE crm.leads"), "submit a page with a `sql report` block"),
        (site_app("CREATE TABLE public.t (a text)"), "permission denied"),
        (site_app("CREATE SCHEMA x; CREATE TABLE x.t (a text)"), "names its own with no schema"),
        (site_app("CREATE TABLE t (a text DEFAULT version())"), "t.a cannot have the default"),
        (site_app("CREATE TABLE t (a regclass)"), "t.a cannot have the type"),
        (site_app("CREATE TABLE t (a int CHECK (a > 0))"), "more than an empty table"),
        (site_app("CREATE TABLE t (a serial)"), "Use a uuid"),
        (site_app("CREATE TABLE t (a int); INSERT INTO t VALUES (1)"), "more than an empty table"),
        (site_app("CREATE TABLE t ()"), "t has no columns"),
        (site_app('CREATE TABLE t (a text COLLATE "C")'), "more than an empty table"),
        (site_app('CREATE TABLE "A b" (a int)'), "lower-case"),
        (site_app("CREATE TABLE t (a int)", "site_db", **{"rows/t.csv": "a\nx"}), "rows/t.csv"),
        (site_app("CREATE TABLE t (a int)", **{"rows/t.csv": "a\n1"}), "in site_db"),
        (site_app(**{"views.py": "\ndef ("}), "views.py, line 2"),
    ]:
        with subtests.test(str(why)), pytest.raises(Refusal, match=why):
            DEPLOY.prepare(bundle)


@pytest.fixture
def votes(login):
    """The table of a version that is deployed."""
    owner = login(Role.OWNER, Database.BRIDGE)
    deployed = site_app("CREATE TABLE votes (id uuid PRIMARY KEY, n int NOT NULL DEFAULT 1)")
    site_tables.create(owner, DEPLOY.prepare(deployed).details.release)
    yield
    owner.execute("DROP SCHEMA app_poll CASCADE")


def test_a_new_version_may_only_add_to_a_table(votes, subtests):
    def version(columns):
        return DEPLOY.prepare(site_app(f"CREATE TABLE votes ({columns})")).details.release

    kept = "id uuid PRIMARY KEY, n int NOT NULL DEFAULT 1"
    assert version(f"{kept}, weight int DEFAULT -1").tables[0].columns[2].name == "weight"
    for columns, why in {
        "id uuid PRIMARY KEY": "votes.n exists, and cannot be changed",
        kept.replace("n int", "n bigint"): "votes.n exists, and cannot be changed",
        kept.replace("DEFAULT 1", "DEFAULT 2"): "votes.n exists, and cannot be changed",
        kept.replace("PRIMARY KEY", "NOT NULL"): "primary key of votes cannot be changed",
        f"{kept}, note text NOT NULL": "Give it a default",
    }.items():
        with subtests.test(columns), pytest.raises(Refusal, match=why):
            version(columns)


COLUMNS = [
    *("text", "text DEFAULT 'new one'", "varchar(9) NOT NULL DEFAULT 'a'", "bool DEFAULT 'yes'"),
    *("int2 DEFAULT -1", "int NOT NULL", "int8 DEFAULT 9999999999", "numeric(6) DEFAULT -0.5"),
    *("float8 DEFAULT 1.5", "date DEFAULT current_date", "timestamptz DEFAULT now()", "jsonb"),
    *("uuid DEFAULT gen_random_uuid()", "numeric DEFAULT 1e3", "text DEFAULT NULL"),
]
#: PostgreSQL takes these, and a declaration cannot say them.
BEYOND = ["int UNIQUE", "text[]", "int DEFAULT 1 + 1", "text DEFAULT 'it''s'", "serial", "time"]
CATALOG = """
    SELECT ARRAY(SELECT pg_get_constraintdef(oid) FROM pg_constraint WHERE conrelid = attrelid),
           attname, atttypid, atttypmod, attnotnull, pg_get_expr(adbin, adrelid)
    FROM pg_attribute LEFT JOIN pg_attrdef ON (adrelid, adnum) = (attrelid, attnum)
    WHERE attrelid = %s::regclass ORDER BY attnum
"""


@settings(max_examples=10, suppress_health_check=[HealthCheck.function_scoped_fixture])
@given(
    st.lists(st.sampled_from(COLUMNS), min_size=2, max_size=6),
    st.sampled_from(["", ", PRIMARY KEY (c0)", ", PRIMARY KEY (c1, c0)"]),
)
@example(COLUMNS, "")
def test_a_declared_table_is_the_one_that_its_sql_would_make(login, columns, key):
    script = f"CREATE TABLE t ({', '.join(f'c{at} {c}' for at, c in enumerate(columns))}{key})"
    bundle = site_app(script)
    release = deploy_requests.declared_release(bundle, bundle.read_manifest())
    with login(Role.OWNER, Database.BRIDGE) as owner, owner.transaction(force_rollback=True):
        owner.execute(script)
        site_tables.create(owner, release)
        made, meant = (owner.execute(CATALOG, [name]).fetchall() for name in ("app_poll.t", "t"))
        assert made == meant
        assert site_tables.create(owner, release) == []


def test_what_a_declaration_cannot_say_is_refused_and_never_dropped(db, subtests):
    for column in BEYOND:
        with subtests.test(column), pytest.raises(Refusal, match="plain columns"):
            DEPLOY.prepare(site_app(f"CREATE TABLE t (a {column})"))


MANIFEST_PIECES = [
    "A",
    '"',
    "[",
    "&a ",
    "*a",
    ": ",
    "\n",
    "!x ",
    '"\\ud800"',
    '"\\UFFFFFFFF"',
    '"\\n"',
]


@given(st.lists(st.sampled_from(MANIFEST_PIECES), max_size=3).map("".join))
def test_any_manifest_is_refused_or_has_a_title_that_can_be_shown(title):
    text = f"surface: site\ndatabase: site_db\ntitle: {title}\n"
    try:
        manifest = site_app(**{"app.yaml": text}).read_manifest()
    except Refusal:
        return
    assert manifest.title.isprintable()


def test_a_confidential_value_in_a_site_apps_files_is_a_finding(leads, console):
    source = site_app(**{"templates/a.html": "<p>Zanzibar Holdings</p>"})
    assert DEPLOY.prepare(source).findings == [
        "A value of the confidential column crm.leads.code is in templates/a.html."
    ]
    asked = workflow.ask(DEPLOY, source, by=MEMBER)
    assert asked.findings == [
        "A value of the confidential column crm.leads.code is in templates/a.html."
    ]
    assert "Zanzibar" not in console("viewer").get(asked.get_absolute_url()).text


def test_a_site_app_is_searched_again_as_it_is_approved(leads):
    asked = workflow.ask(DEPLOY, site_app(**{"a.txt": "Mombasa Holdings"}), by=MEMBER)
    queries.write_sql("INSERT INTO crm.leads VALUES ('Mombasa Holdings')", by=OPERATOR)
    with pytest.raises(Refusal, match="now finds more"):
        workflow.approve_request(asked.pk, by=OPERATOR)


def test_a_name_that_would_clash_is_refused(workspace, subtests):
    for name in ["json", "apps", "site", "class", "My-App", "../x", "a" * 21]:
        with subtests.test(ascii(name)), pytest.raises(Refusal, match="name"):
            deploy_requests.new_app(name, "console", by=OPERATOR)


@pytest.mark.parametrize("path", ["../x.py", "/x.py", "a/../b", "urls.py/x", "views.pyc"])
def test_a_request_cannot_name_a_path_outside_its_folder(path):
    with pytest.raises(Refusal, match=r"Rename|compiled"):
        site_app(**{path: ""})


def test_an_apps_folder_is_read_without_litter_or_links(workspace, put):
    made = deploy_requests.new_app("tidy", "console", by=OPERATOR)
    for litter in ("__pycache__/a.pyc", ".views.py.swp", "views.py~"):
        put(f"apps/tidy/{litter}", b"\xff")
    assert list(deploy_requests.read_app("tidy").files) == made
    with pytest.raises(Refusal, match="exists already"):
        deploy_requests.new_app("tidy", "site", by=OPERATOR)
    (workspace / "apps/tidy/more").symlink_to(workspace / "skills")
    with pytest.raises(Refusal, match="symbolic link"):
        deploy_requests.read_app("tidy")


@pytest.fixture
def faults(db, monkeypatch):
    """Why the loader could not load each app. The real one is in test_code_apps.py."""
    found = {}
    monkeypatch.setattr(deployment, "_load", lambda: found)
    return found


def test_taking_an_app_down_asks_first_and_withdraws_its_requests(faults, console):
    workflow.ask_and_approve(DEPLOY, site_app(), by=OPERATOR)
    admin, url = console("admin"), "/agent/apps/poll/remove/"
    early = admin.post(url).context["digest"]
    update = workflow.ask(DEPLOY, site_app(**{"a.txt": "new"}), by=MEMBER)

    asked = admin.post(url, {"confirmed": early})
    assert "This withdraws 1 request" in asked.text
    assert console("member").post(url, {"confirmed": asked.context["digest"]}).status_code == 403
    assert App.objects.exists()
    admin.post(url, {"confirmed": asked.context["digest"]})

    update.refresh_from_db()
    assert (App.objects.exists(), update.state) == (False, "void")


def test_whoever_asked_learns_why_a_deployment_failed_without_masked_values(faults, leads):
    asked = workflow.ask(DEPLOY, site_app(), by=MEMBER)
    faults["poll"] = "KeyError: 'Zanzibar Holdings'"
    with pytest.raises(Refusal, match="Zanzibar"):
        workflow.approve_request(asked.pk, by=OPERATOR)
    notice = next(Notice.scan(installation.current(), NOTICES))
    assert (notice.to, notice.title) == ("max", "Failed: Deploy poll on the public site: Poll")
    assert notice.body.endswith("it was not deployed.\nKeyError: '[masked]'")


TRACEBACK = """  File "desk/views.py", line 2, in index
    check(top)
ValueError: 84250 is too high
Zanzibar: is the best paid"""


def console_app():
    manifest = "title: Desk\nsurface: console\ndatabase: console_db\n"
    return Bundle(name="desk", files={"app.yaml": manifest, "urls.py": ""})


def test_a_console_apps_error_is_told_without_its_text_while_a_column_is_masked(faults, leads):
    asked = workflow.ask(DEPLOY, console_app(), by=MEMBER)
    faults["desk"] = TRACEBACK
    with pytest.raises(Refusal, match="84250"):
        workflow.approve_request(asked.pk, by=OPERATOR)
    asked.refresh_from_db()
    assert asked.message.endswith(f'"desk/views.py", line 2\nValueError\n{deployment.WITHHELD}')


def test_only_admins_get_the_text_of_the_error_that_stopped_an_app(faults, leads, console):
    workflow.ask_and_approve(DEPLOY, console_app(), by=OPERATOR)
    faults["desk"] = TRACEBACK
    deployment.reconcile()
    [stopped] = news.recent(AGENT)
    for told in (stopped.text, console("viewer").get("/agent/apps/desk/").text):
        assert ("ValueError" in told, "84250" in told, "Zanzibar" in told) == (True, False, False)
    assert "84250" in console("admin").get("/notices/").text
