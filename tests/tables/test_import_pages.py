"""Importing in the Console: the preview is a dry run, and what is loaded is what it showed."""

from html.parser import HTMLParser
from xml.etree.ElementTree import Element, SubElement

import pytest
from django.conf import settings
from django.core.files.uploadedfile import SimpleUploadedFile
from django.db import connections
from django.db.migrations.loader import MigrationLoader
from django.urls import reverse
from psycopg.types.json import Jsonb

from apps.core import postgres
from apps.core.actors import OPERATOR
from apps.core.surfaces import Database, Role
from apps.tables import labels
from apps.tables.catalog import Label
from apps.tables.importing import preview
from apps.tables.models import Upload
from apps.tables.names import ColumnName
from tests.tables.workbooks import workbook


class Page(HTMLParser):
    def __init__(self, text):
        super().__init__()
        self.root = Element("page")
        self.open = [self.root]
        self.feed(text)

    def handle_starttag(self, tag, attributes):
        element = SubElement(self.open[-1], tag, {name: v or "" for name, v in attributes})
        if tag not in ("br", "img", "input", "link", "meta"):
            self.open.append(element)

    def handle_endtag(self, tag):
        if self.open[-1].tag == tag:
            self.open.pop()

    def handle_data(self, data):
        if self.open[-1].tag not in ("script", "style"):
            SubElement(self.open[-1], "text").text = data


def text_of(element):
    return " ".join("".join(element.itertext()).split())


def values_of(form):
    for field in form.iterfind(".//input"):
        if field.get("type") != "checkbox":
            yield field.get("name"), field.get("value", "")
        elif "checked" in field.attrib:
            yield field.get("name"), "on"
    for field in form.iterfind(".//select"):
        yield field.get("name"), (field.findall("option[@selected]") or field)[0].get("value")


class Person:
    """Fills in the forms of the page that it is on, as a browser would."""

    def __init__(self, client, drain_queue):
        self.client, self.drain_queue = client, drain_queue

    def upload(self, content, table="crm.leads", name="leads.csv", **more):
        file = SimpleUploadedFile(name, content.encode() if isinstance(content, str) else content)
        self.follow(
            self.client.post(reverse("tables:upload"), {"file": file, "table": table, **more})
        )

    def form(self, place=0, **changes):
        form = self.page.findall(".//input[@name='revision']/..")[place]
        return form.get("action"), dict(values_of(form)) | changes

    def send(self, place=0, **changes):
        self.follow(self.client.post(*self.form(place, **changes)))

    def load(self, **changes):
        self.send(**{"import": ""}, **changes)

    def follow(self, response):
        self.drain_queue()
        self.open(response.url) if response.status_code == 302 else self.read(response)

    def open(self, url):
        self.read(self.client.get(url, follow=True))

    def read(self, response):
        self.page = Page(response.text).root
        self.text = text_of(self.page)

    @property
    def links(self):
        return {
            text_of(a): a.get("href")
            for a in self.page.find(".//nav[@aria-label='Rows']").iter("a")
        }

    @property
    def remedies(self):
        """The controls that stand beside the refusal."""
        beside = self.page.iterfind(".//*[@class='bh-note bad refusal']//*[@name]")
        return [control.get("name") for control in beside]

    @property
    def tabs(self):
        return list(self.links)

    def rows(self, tab=None):
        if tab:
            self.open(self.form()[0] + self.links[tab])
        found = self.page.iterfind(".//*[@id='rows']//tbody/tr")
        return [[text_of(cell) for cell in row.iter("td")] for row in found]


@pytest.fixture
def member(console, drain_queue, run):
    return Person(console("member"), drain_queue)


def test_columns_are_chosen_beside_a_refusal_and_remembered(member, console, run):
    member.upload("Nr;Día;Total;Nota\n1;05/02/2026;1,5;x\n".encode("cp1252"), name="días.csv")
    assert "2026-02-05 (“Order of dates: Day first”)" in member.text
    assert "keep it as it is with “Type: Text”" in member.text
    assert member.remedies == ["date_order"]
    assert "--" not in member.text
    upload = Upload.objects.get()
    assert console("admin").get(upload.get_absolute_url()).status_code == 404

    member.send(date_order="dmy", key_0="on", type_0="text", name_1="Day", to_3=" skip")
    assert member.rows() == [["1", "2026-02-05", "1.5"]]
    assert run("SELECT to_regclass('crm.leads')") == [(None,)]
    member.load()
    assert "Imported 1 row into crm.leads." in member.text
    assert not upload.path.exists()
    assert "días.csv" in member.client.get(reverse("store:lineage", args=["crm.leads"])).text

    member.upload("Nr;Día;Suma;Nota\n1;05/02/2026;open;x\n2;05/02/2026;1,5;x\n")
    assert "crm.leads has no column suma" in member.text
    assert member.remedies == ["add_columns"]
    member.send(to_2="total")
    assert "the column is “Decimal number”" in member.text
    assert "use “Widen columns that are too narrow” to make total “Text”" in member.text
    assert member.remedies == ["widen"]
    member.send(widen="on")
    assert member.tabs == ["1 changed", "1 added"]
    assert member.rows()[0][:2] == ["1", "1,5 → open"]
    member.load()
    assert run("SELECT day::text, total FROM crm.leads WHERE nr = '1'") == [("2026-02-05", "open")]


def test_every_added_changed_and_missing_row_is_reachable_and_masked(
    member, load, run, monkeypatch
):
    monkeypatch.setattr(preview, "WINDOW_ROWS", 50)
    load("id,n,pin\n" + "".join(f"{n},0,pin{n}\n" for n in range(120)), key=("id",))
    labels.raise_to(ColumnName.parse("crm.leads.pin"), Label.RESTRICTED, by=OPERATOR)

    member.upload("id,n\n" + "".join(f"{n},{int(n > 117)}\n" for n in range(60, 175)))

    assert member.tabs == ["2 changed", "55 added", "60 missing"]
    assert [row[:2] for row in member.rows()] == [["118", "0 → 1"], ["119", "0 → 1"]]
    for tab, ids in (("55 added", range(120, 175)), ("60 missing", range(60))):
        rows = member.rows(tab)
        member.send(1, offset="50")
        assert sorted(int(row[0]) for row in rows + member.rows()) == list(ids)
    assert member.rows()[0][2].startswith("masked:")
    assert "pin5" not in str(Upload.objects.get().preview)

    member.send(delete_missing="on")
    assert member.tabs == ["2 changed", "55 added", "60 deleted"]
    labels.raise_to(ColumnName.parse("crm.leads.n"), Label.RESTRICTED, by=OPERATOR)
    member.follow(member.client.get(member.form()[0]))
    assert "masked:" in member.rows()[0][1]
    member.load()
    assert run("SELECT min(id), max(id), sum(n) FROM crm.leads") == [(60, 174, 57)]


def test_what_is_loaded_is_what_was_previewed_and_only_once(member, load, run):
    run("""
        CREATE TABLE crm.leads (id int PRIMARY KEY, n int CHECK (n > 0));
        INSERT INTO crm.leads VALUES (1, 1)
    """)
    member.upload("id,n\n1,2\n2,2\n", existing="append")
    assert "Line 2: duplicate key" in member.text
    member.send(existing="")
    stale = member.form(**{"import": ""})

    member.load(delete_missing="on")
    assert "had not been previewed" in member.text
    member.follow(member.client.post(*stale))
    assert "out of date" in member.text
    address = member.form()[0]
    run("INSERT INTO crm.leads VALUES (7, 7)")
    member.load()
    assert "has changed since the preview" in member.text
    assert run("SELECT sum(n) FROM crm.leads") == [(8,)]

    member.open(address)
    assert "1 deleted" in member.tabs
    run("CREATE TABLE crm.other ()")
    first, second = (member.client.post(*member.form(**{"import": ""})) for _ in range(2))
    assert first.url == second.url
    member.follow(second)
    assert run("TABLE crm.leads ORDER BY 1") == [(1, 2), (2, 2)]


def test_a_random_default_or_a_tab_does_not_keep_a_file_out(member, run):
    run("CREATE TABLE crm.leads (n int, m int, token float DEFAULT random())")
    member.upload("n\tm\n1\t2\n", existing="append")
    member.send(delimiter="tab")
    member.load()
    assert run("SELECT n, m FROM crm.leads") == [(1, 2)]


def test_a_cell_that_looks_like_a_flag_or_a_type_is_quoted_as_it_is(member):
    member.upload("a,b\n1,2\n3,--widen,bigint\n3,4\n5,6\n")
    assert '"3,--widen,bigint"' in member.text
    assert member.remedies == ["last_line", "header_line", "delimiter"]


@pytest.mark.parametrize("name", ["Q3 P&L (final).xlsx", "Sales&region &amp; notes.xlsx"])
def test_an_upload_keeps_its_name_as_typed(member, name):
    member.upload(workbook(Leads="id,town\n1,Lund"), name=name)
    assert Upload.objects.get().name == name
    member.load()
    member.open(reverse("store:lineage", args=["crm.leads"]))
    assert name in member.text


def test_ticked_sheets_become_tables_in_one_change(member, run):
    book = workbook(Notes="text\nhi", Leads="id,town\n1,Lund", **{"Calls ": "id,lead\n5,1"})
    member.upload(book, name="crm.xlsx")
    assert member.rows() == [["1", "Lund"]]

    member.send(**{"s2-wanted": "on", "s2-table": "crm.phoned"})
    assert member.tabs == ["crm.leads: 1 added", "crm.phoned: 1 added"]
    member.load()

    assert run("SELECT count(DISTINCT change_id), count(*) FROM bulkhead.step") == [(1, 2)]
    assert run("TABLE crm.phoned") == [(5, 1)]


def as_migrated(order):
    """What becomes of the row that the first release kept for an upload."""
    loader = MigrationLoader(None)  # The Console may not read which have been applied.
    loader.connection = connections["default"]

    def sql_of(name):
        return "\n".join(loader.collect_sql([(loader.disk_migrations["tables", name], False)]))

    with (
        postgres.connect(settings.HOME, Database.CONSOLE, Role.OWNER) as owner,
        owner.transaction(force_rollback=True),
    ):
        owner.execute("DROP TABLE tables_upload, bulkhead.import_settings")
        owner.execute("CREATE TABLE console_work (id bigint PRIMARY KEY)")  # As it was called then.
        owner.execute(sql_of("0002_upload"))
        row = "gen_random_uuid(), 'a.csv', 'ana', now(), %s, '{\"first_rows\": []}', ''"
        owner.execute(f"INSERT INTO tables_upload VALUES ({row})", [Jsonb(order)])
        owner.execute(sql_of("0007_import_settings"))
        return next(owner.execute("SELECT orders, preview FROM tables_upload"))


def test_an_upload_of_the_first_release_is_previewed_anew_before_it_loads(member, run):
    orders, kept = as_migrated({"table": {"app": "crm", "name": "leads"}, "key": ["n"]})
    member.upload("n\n1\n")
    Upload.objects.update(orders=orders, preview=kept)
    member.open(member.form()[0])

    member.load()

    assert member.rows() == [["1"]]
    assert run("SELECT to_regclass('crm.leads')") == [(None,)]
