from decimal import Decimal

import pytest
from django.utils import timezone

from apps.agent import activity
from apps.connectors import actions, documents
from apps.connectors.importing import import_from_connector
from apps.connectors.pages import Listing
from apps.connectors.paging import Paging
from apps.core.actors import OPERATOR
from apps.core.errors import Refusal
from apps.store import installation, lineage
from apps.tables.importing import ImportOptions
from apps.tables.names import TableName
from tests.tables.labelling import labels_of

RECORDS = [{"id": number} for number in range(1, 6)]


@pytest.fixture
def fetch(connect):
    def ids(path="/items", **paging):
        connector = actions.get_connector(connect(base="/v1"), by=OPERATOR)
        pages = Listing(connector, path, Paging(**paging), OPERATOR)
        return [documents.scalar(documents.find(item, "id")) for page in pages for item in page]

    return ids


def by_link(handler):
    at = int(handler.seen.query.get("at", 0))
    link = f'<{handler.server.url}/v1/items?at={at + 2}>; rel="next", </v1/items>; rel="first"'
    handler.reply(RECORDS[at : at + 2], **({"link": link} if at < 4 else {}))


def by_address(handler):
    at = int(handler.seen.query.get("at", 0))
    after = f"/v1/items?at={at + 2}" if at < 4 else None
    handler.reply({"value": RECORDS[at : at + 2], "@odata.nextLink": after})


def by_last_id(handler):
    at = int(handler.seen.query.get("after", 0))
    handler.reply({"data": RECORDS[at : at + 2], "has_more": at < 3})


def by_page(handler):
    at = 2 * int(handler.seen.query.get("page", 0))
    handler.reply({"result": {"items": RECORDS[at : at + 2], "total_count": 5}})


def by_offset(handler):
    handler.reply({"rows": RECORDS[int(handler.seen.query.get("skip", 0)) :][:2], "pages": 3})


@pytest.mark.parametrize(
    ("api", "path", "paging"),
    [
        (by_link, "items", {}),
        (by_address, "/items", {"next": "@odata.nextLink"}),
        (by_last_id, "/items", {"next": "data.-1.id", "cursor_parameter": "after"}),
        (by_page, "/items?page=0", {"page_parameter": "page"}),
        (by_offset, "/items", {"offset_parameter": "skip"}),
    ],
)
def test_every_page_is_read(fetch, upstream, api, path, paging):
    upstream.routes["/v1/items"] = api
    assert fetch(path, **paging) == [1, 2, 3, 4, 5]


@pytest.mark.parametrize("api", [by_link, by_address, by_last_id, by_page])
def test_a_mistyped_field_does_not_end_the_listing(fetch, upstream, api):
    upstream.routes["/v1/items"] = api
    assert fetch(next="mistyped") == [1, 2, 3, 4, 5]
    assert fetch(one_page=True) == [1, 2]


def test_a_whole_reply_that_counts_itself_is_read(fetch, upstream):
    upstream.on("/v1/items", {"count": 5, "next": None, "pages": 1, "results": RECORDS})
    assert fetch() == [1, 2, 3, 4, 5]


@pytest.mark.parametrize(
    ("body", "paging", "fault"),
    [
        (RECORDS, {"offset_parameter": "ignored"}, "repeats an earlier one"),
        (RECORDS, {"page_parameter": "page"}, "does not page by page"),
        ({"a": RECORDS, "b": RECORDS}, {}, "lists a, b"),
        ({"a": RECORDS}, {"records": "b"}, "no list at b"),
        ({"a": RECORDS, "n": "/v2/items"}, {"next": "n"}, "outside"),
        ({"a": RECORDS, "n": "abc=="}, {"next": "n"}, "--cursor-parameter"),
        ({"a": RECORDS, "n": "?p=2"}, {"next": "n", "max_pages": 1}, "--max-pages"),
        (b"<html>", {}, "not JSON"),
    ],
)
def test_what_cannot_be_read_to_its_end_is_refused(fetch, upstream, body, paging, fault):
    upstream.on("/v1/items", body)
    with pytest.raises(Refusal, match=fault):
        fetch(**paging)


def test_a_429_is_waited_out(fetch, upstream):
    def busy_at_first(handler):
        handler.reply(RECORDS, 429 if len(upstream.seen) == 1 else 200, retry_after=0)

    upstream.routes["/v1/items"] = busy_at_first
    assert len(fetch()) == 5


def test_values_arrive_exactly_and_their_lineage_is_kept(connect, upstream, agent_sql):
    reply = '\ufeff[{"id": 9007199254740993,\r\n "price": 0.10000000000000000001, "who": "Zoë\\n"}]'
    upstream.on("/items", reply.encode())
    name = connect()
    import_from_connector(
        name, "/items", Paging(), ImportOptions(table=TableName("shop", "items")), by=OPERATOR
    )
    rows = agent_sql.execute("SELECT id, price, who FROM shop.items").fetchall()
    assert rows == [(9007199254740993, Decimal("0.10000000000000000001"), "Zoë\n")]
    ((_, origin),) = installation.current().items(lineage.prefix("table", "shop.items"))
    origin = lineage.TableOrigin.model_validate_json(origin)
    assert (origin.kind, origin.source) == ("connector", f"{name} /items")


def test_a_page_that_fails_leaves_no_table(connect, upstream, agent_sql):
    upstream.on("/items", RECORDS, link="</broken>; rel=next")
    upstream.on("/broken", {"error": "down"}, 503)
    with pytest.raises(Refusal, match=r"Page 2 .* 503"):
        import_from_connector(
            connect(), "/items", Paging(), ImportOptions(table=TableName("a", "b")), by=OPERATOR
        )
    assert agent_sql.execute("SELECT to_regclass('a.b')").fetchone() == (None,)


def test_personal_data_in_a_reply_is_labelled(connect, upstream):
    record = {"id": 1, "plan": "team", "login": "ana@example.com", "home": {"iban": "DE89 3704"}}
    upstream.on("/items", [record])
    import_from_connector(
        connect(), "/items", Paging(), ImportOptions(table=TableName("a", "b")), by=OPERATOR
    )
    closed = labels_of("a.b")
    assert (len(closed), set(closed.values()), "login" in closed) == (2, {"confidential"}, True)


def test_an_import_by_the_agents_command_shows_in_its_activity(connect, upstream, cli):
    upstream.on("/items", RECORDS)
    name = connect()
    source = ("--connector", name, "--path", "/items")
    cli.run("--as", "agent", "table", "import", *source, "--table", "a.b")
    events = activity.before(timezone.now(), 10, by=OPERATOR)
    [call] = [event for event in events if event.title == "Call a connector"]
    assert call.arguments == {"name": name, "method": "GET", "path": "/items"}
    assert call.outcome == f"Read the records of {name}, for a.b."
